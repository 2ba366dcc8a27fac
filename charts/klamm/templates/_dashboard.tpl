{{/*
Turns a file of dashboards/ into Grafana's JSON. A file has a title, variables, stats and graphs.
A panel has a title, a unit, and queries by their legends. `alarm` makes a stat red from that value on,
and `least` below that one.
In a query, CLUSTER stands for the labels that select the chosen cluster.
*/}}
{{- define "klamm.dashboard" -}}
{{- $source := dict "type" "prometheus" "uid" "${datasource}" }}
{{- $cluster := `namespace="$namespace",klamm_dev_cluster="$cluster"` }}

{{- $variables := list (dict "name" "datasource" "type" "datasource" "query" "prometheus") }}
{{- $known := dict
  "namespace" `label_values(kafka_broker_info, namespace)`
  "cluster" `label_values(kafka_broker_info{namespace="$namespace"}, klamm_dev_cluster)`
  "pod" `label_values(kafka_broker_info{CLUSTER}, pod)`
  "request" `label_values(klamm_request_duration_seconds_count{CLUSTER}, request)`
  "topic" `label_values(kafka_topic_partitions{CLUSTER}, topic)`
  "group" `label_values(kafka_consumergroup_members{CLUSTER}, consumergroup)` }}
{{- range .variables }}
{{- $variable := dict "name" . "type" "query" "datasource" $source "refresh" 2 "sort" 1 }}
{{- $_ := set $variable "query" (get $known . | replace "CLUSTER" $cluster) }}
{{- if eq . "request" }}
{{- $_ := set $variable "current" (dict "text" "Produce" "value" "Produce") }}
{{- else if not (has . (list "namespace" "cluster")) }}
{{- $_ := merge $variable (dict "multi" true "includeAll" true "allValue" ".*" "current" (dict "text" "All" "value" "$__all")) }}
{{- end }}
{{- $variables = append $variables $variable }}
{{- end }}

{{- /* The stats share the first row, and the graphs follow in pairs, on a grid 24 wide. */}}
{{- $panels := list }}
{{- $stats := len .stats }}
{{- range $index, $panel := concat .stats .graphs }}
{{- $isStat := lt $index $stats }}
{{- $targets := list }}
{{- range $legend, $query := .queries }}
{{- $target := dict "refId" (print "Q" (len $targets)) "legendFormat" $legend "instant" $isStat "range" (not $isStat) }}
{{- $targets = append $targets (set $target "expr" (replace "CLUSTER" $cluster $query)) }}
{{- end }}
{{- $steps := list (dict "color" "green" "value" nil) }}
{{- with .least }}
{{- $steps = list (dict "color" "red" "value" nil) (dict "color" "green" "value" .) }}
{{- end }}
{{- with .alarm }}
{{- $steps = append $steps (dict "color" "red" "value" .) }}
{{- end }}
{{- $defaults := dict "unit" (.unit | default "short") "thresholds" (dict "mode" "absolute" "steps" $steps) }}
{{- $number := sub $index $stats }}
{{- $place := dict "x" (mul 12 (mod $number 2)) "y" (add 4 (mul 8 (div $number 2))) "w" 12 "h" 8 }}
{{- if $isStat }}
{{- $place = dict "x" (mul $index (div 24 $stats)) "y" 0 "w" (div 24 $stats) "h" 4 }}
{{- end }}
{{- $panels = append $panels (dict
  "id" (add1 $index) "type" (ternary "stat" "timeseries" $isStat) "title" .title "description" (.help | default "")
  "gridPos" $place "datasource" $source "targets" $targets "fieldConfig" (dict "defaults" $defaults "overrides" list)) }}
{{- end }}

{{- $links := list (dict "type" "dashboards" "tags" (list "klamm") "keepTime" true "includeVars" true) }}
{{- dict
  "uid" (print "klamm-" .name) "title" (print "Klamm / " .title) "tags" (list "klamm") "links" $links
  "schemaVersion" 39 "refresh" "30s" "time" (dict "from" "now-1h" "to" "now") "graphTooltip" 1
  "templating" (dict "list" $variables) "panels" $panels | toPrettyJson }}
{{- end }}
