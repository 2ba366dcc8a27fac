apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "klamm.operator" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "klamm.operatorLabels" . | nindent 4 }}
spec:
  replicas: {{ .Values.operator.replicas | toJson }}
  selector:
    matchLabels:
      app.kubernetes.io/name: klamm-operator
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
  template:
    metadata:
      {{- $pod := .Values.operator.pod | default dict }}
      {{- $labels := include "klamm.operatorLabels" . | fromYaml }}
      {{- $scraping := dict "prometheus.io/scrape" "true" "prometheus.io/port" "8080" "prometheus.io/path" "/metrics" }}
      {{- if include "klamm.makes" (list . "PodMonitor") }}
      {{- $scraping = dict }}
      {{- end }}
      labels: {{- include "klamm.strings" (list $pod.labels $labels) | trim | nindent 8 }}
      annotations: {{- include "klamm.strings" (list $scraping $pod.annotations) | trim | nindent 8 }}
    spec:
      {{- include "klamm.operatorPod" . | trim | nindent 6 }}
      serviceAccountName: {{ include "klamm.operator" . }}
      containers:
        - name: operator
          {{- include "klamm.operatorContainer" . | nindent 10 }}
          command: [/klamm-operator, run]
          args:
            - --http-listener=0.0.0.0:8080
            - --lease={{ include "klamm.operator" . }}
            - --lease-seconds={{ .Values.operator.leaseSeconds }}
            - --identity=$(POD_NAME)
            - {{ print "--broker-image=" (include "klamm.image" .) | quote }}
            - {{ print "--log-level=" .Values.operator.logLevel | quote }}
            - {{ print "--log-format=" .Values.operator.logFormat | quote }}
            {{- if not .Values.operator.watchAllNamespaces }}
            - --namespace={{ .Release.Namespace }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          ports:
            - {name: metrics, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
            periodSeconds: 2
