//! A Helm release in a throwaway namespace that enforces the `restricted` Pod Security level.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex, Once};
use std::time::{Instant, SystemTime};
use std::{panic, thread};

use serde_json::{Value, json};

use super::command::{parse, run};
use super::turn::Turn;
use super::{PATIENCE, eventually, in_repository, observe_until};

const RELEASE: &str = "klamm";
const PREFIX: &str = "klamm-test-";
/// Marks the suite's namespaces, so that a run can remove what an interrupted one left.
pub const SUITE_LABEL: &str = "klamm.dev/test-suite";
const LOG_LINES: &str = "--tail=150";

pub const PLAIN_MANIFEST: &str = "install/operator.yaml";

/// The chart as it is published, so that nothing works only within the checkout.
static PACKAGE: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let mut helm = Command::new("helm");
    helm.arg("package").arg(in_repository("charts/klamm")).arg("--destination").arg(folder);
    run(&mut helm, "").unwrap();
    folder.join(concat!("klamm-", env!("CARGO_PKG_VERSION"), ".tgz"))
});
static PANICS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Dropping it removes the release and the namespace; in a failing test, it first prints their state.
pub struct Install {
    pub namespace: String,
    values: Vec<String>,
    _turn: Turn,
}

impl Install {
    /// An operator for this namespace alone, and three brokers as the cluster `main`.
    pub fn new() -> Self {
        Self::with_values(&[])
    }

    /// Returns once Helm takes the release for ready.
    pub fn with_values(values: &[&str]) -> Self {
        let values = [&["operator.watchAllNamespaces=false"], values].concat();
        let install = Self::during(Turn::shared(), &values);
        install.install_release();
        install
    }

    /// The chart at its defaults but for `values`, while no other test runs: this one may take nodes
    /// away, and its operator serves every namespace.
    pub fn alone(values: &[&str]) -> Self {
        let install = Self::alone_without_release(values);
        install.install_release();
        install
    }

    pub fn alone_without_release(values: &[&str]) -> Self {
        let turn = Turn::exclusive();
        let mut namespaces = Command::new("kubectl");
        namespaces.args([
            "get",
            "pods",
            "--all-namespaces",
            "--output=jsonpath={..metadata.namespace}",
        ]);
        prepare_once();
        observe_until(
            "earlier tests have no pods",
            || run(&mut namespaces, ""),
            |it| !it.contains(PREFIX),
        );
        Self::during(turn, values)
    }

    fn during(turn: Turn, values: &[&str]) -> Self {
        prepare_once();
        let micros = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros();
        let values = values.iter().map(|&value| value.to_owned()).collect();
        let install = Self { namespace: format!("{PREFIX}{micros:x}"), values, _turn: turn };
        let labels =
            json!({SUITE_LABEL: "true", "pod-security.kubernetes.io/enforce": "restricted"});
        install.apply(&json!({
            "apiVersion": "v1",
            "kind": "Namespace",
            "metadata": {"name": install.namespace, "labels": labels},
        }));
        install
    }

    /// Returns what Helm printed.
    pub fn install_release(&self) -> String {
        self.deploy("install", &[])
    }

    pub fn upgrade_release(&self, more_values: &[&str]) {
        self.deploy("upgrade", more_values);
    }

    fn deploy(&self, verb: &str, more_values: &[&str]) -> String {
        let mut helm = helm(&self.namespace);
        helm.args([verb, RELEASE]).arg(&*PACKAGE).args(["--wait", &timeout()]);
        helm.args(["--set", "image.repository=localhost/klamm,image.tag=dev"]);
        for value in self.values.iter().map(String::as_str).chain(more_values.iter().copied()) {
            helm.args(["--set", value]);
        }
        let start = Instant::now();
        let printed = run(&mut helm, "").unwrap_or_else(|error| panic!("{error}"));
        println!("after {:.1?}: the release is ready in {}", start.elapsed(), self.namespace);
        printed
    }

    /// `helm test`, with the log of its pod.
    pub fn test_release(&self) -> Result<String, String> {
        run(helm(&self.namespace).args(["test", RELEASE, "--logs", &timeout()]), "")
    }

    /// Returns once no broker runs. Their volumes and metadata stay.
    pub fn uninstall_release(&self) {
        run(helm(&self.namespace).args(["uninstall", RELEASE, &timeout()]), "").unwrap();
        eventually("the brokers are gone", || {
            let pods = self.try_kubectl(&["get", "pods", "--output=name"])?;
            if pods.contains("main-broker") { Err(pods) } else { Ok(()) }
        });
    }

    pub fn kubectl_command(&self, args: &[&str]) -> Command {
        let mut kubectl = Command::new("kubectl");
        kubectl.args(["--namespace", &self.namespace]).args(args);
        kubectl
    }

    pub fn try_kubectl(&self, args: &[&str]) -> Result<String, String> {
        run(&mut self.kubectl_command(args), "")
    }

    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> String {
        self.try_kubectl(args).unwrap_or_else(|error| panic!("{error}"))
    }

    pub fn try_apply(&self, manifest: &Value) -> Result<String, String> {
        run(&mut self.kubectl_command(&["apply", "--filename=-"]), &manifest.to_string())
    }

    #[track_caller]
    pub fn apply(&self, manifest: &Value) {
        self.try_apply(manifest).unwrap_or_else(|error| panic!("{error}"));
    }

    /// Merges `spec` into that of `object`, which is named as `kind/name`.
    pub fn try_edit(&self, object: &str, spec: Value) -> Result<String, String> {
        self.try_kubectl(&[
            "patch",
            object,
            "--type=merge",
            "--patch",
            &json!({"spec": spec}).to_string(),
        ])
    }

    #[track_caller]
    pub fn edit(&self, object: &str, spec: Value) {
        self.try_edit(object, spec).unwrap_or_else(|error| panic!("{error}"));
    }

    pub fn try_get(&self, object: &str) -> Result<Value, String> {
        Ok(parse(&self.try_kubectl(&["get", object, "--output=json"])?))
    }

    #[track_caller]
    pub fn get(&self, object: &str) -> Value {
        self.try_get(object).unwrap_or_else(|error| panic!("{error}"))
    }

    pub fn list(&self, kind: &str, filter: &[&str]) -> Vec<Value> {
        let list: Value = parse(&self.kubectl(&[&["get", kind, "--output=json"], filter].concat()));
        list["items"].as_array().unwrap().clone()
    }

    /// Returns once the pods are gone; their replacements may not be ready yet.
    pub fn delete_pods(&self, names: &[&str]) {
        self.kubectl(&[&["delete", "pod", &timeout()], names].concat());
    }

    /// Ends the operator in the middle of whatever it does. Another pod takes its place.
    pub fn kill_operator(&self) {
        let operator = "--selector=app.kubernetes.io/name=klamm-operator";
        let deleted =
            self.kubectl(&["delete", "pod", operator, "--now", "--output=name", &timeout()]);
        assert!(!deleted.is_empty(), "there was no operator to kill");
    }

    /// Asks for an eviction, as `kubectl drain` does.
    pub fn evict(&self, pod: &str) -> Result<String, String> {
        let path = format!("/api/v1/namespaces/{}/pods/{pod}/eviction", self.namespace);
        let eviction =
            json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}});
        run(
            &mut self.kubectl_command(&["create", "--raw", &path, "--filename=-"]),
            &eviction.to_string(),
        )
    }

    /// Through the API server, since the host may have no route to pods.
    pub fn http_get(&self, pod: &str, port: &str, path: &str) -> Result<String, String> {
        let path = format!("/api/v1/namespaces/{}/pods/{pod}:{port}/proxy{path}", self.namespace);
        self.try_kubectl(&["get", "--raw", &path])
    }

    /// Starts a pod of the tools image, with a writable /tmp and the ConfigMap `name`, if any, at /config.
    pub(super) fn start_tool(&self, name: &str, account: Option<&str>, command: &[&str]) {
        let pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": name},
            "spec": {
                "terminationGracePeriodSeconds": 1,
                "serviceAccountName": account,
                "automountServiceAccountToken": account.is_some(),
                "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
                "containers": [{
                    "name": name,
                    "image": "localhost/klamm-tools:dev",
                    "imagePullPolicy": "IfNotPresent",
                    "command": command,
                    "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
                    "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}, {"name": "config", "mountPath": "/config"}],
                }],
                "volumes": [
                    {"name": "tmp", "emptyDir": {}},
                    {"name": "config", "configMap": {"name": name, "optional": true}},
                ],
            },
        });
        // Refused until the namespace has its default service account.
        eventually(&format!("the pod {name} is accepted"), || self.try_apply(&pod));
        self.kubectl(&["wait", "pod", name, "--for=condition=Ready", &timeout()]);
    }

    fn print_diagnostics(&self) {
        let show = |args: &[&str]| {
            let (Ok(text) | Err(text)) = self.try_kubectl(args);
            println!("---- kubectl {}\n{text}", args.join(" "));
        };
        show(&["get", "pods,statefulsets,persistentvolumeclaims,leases", "--output=wide"]);
        show(&["get", "kafkaclusters,topics,consumergroups", "--output=yaml"]);
        show(&["get", "events", "--sort-by=.metadata.creationTimestamp"]);
        for pod in self.try_kubectl(&["get", "pods", "--output=name"]).unwrap_or_default().lines() {
            if let Ok(log) = self.try_kubectl(&["logs", pod, LOG_LINES, "--previous"]) {
                println!("---- {pod}, before it restarted\n{log}");
            }
            show(&["logs", pod, LOG_LINES]);
        }
    }
}

impl Drop for Install {
    fn drop(&mut self) {
        if thread::panicking() {
            self.print_diagnostics();
        }
        if let Err(error) = remove(&self.namespace) {
            assert!(thread::panicking(), "{error}");
            println!("{error}");
        }
        if thread::panicking() {
            println!("---- what failed\n{}", PANICS.lock().unwrap().join("\n"));
        }
    }
}

/// For the last lines of a failure's output, since the diagnostics bury the first report.
fn remember_panics() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        PANICS.lock().unwrap().push(format!("{:.2000}", panic.to_string()));
        report(panic);
    }));
}

fn prepare_once() {
    static PREPARED: Once = Once::new();
    PREPARED.call_once(|| {
        remember_panics();
        remove_leftovers();
    });
}

fn remove_leftovers() {
    let mut find = Command::new("kubectl");
    find.args(["get", "namespaces", "--selector", SUITE_LABEL]).args([
        "--field-selector=status.phase=Active",
        "--output=jsonpath={.items[*].metadata.name}",
    ]);
    for namespace in run(&mut find, "").unwrap().split_whitespace() {
        match namespace.starts_with(PREFIX) {
            true => remove(namespace).unwrap(),
            false => drop(remove_plain_operator().unwrap()),
        }
    }
}

pub fn remove_plain_operator() -> Result<String, String> {
    let mut delete = Command::new("kubectl");
    delete.args(["delete", "--ignore-not-found", &timeout(), "--filename"]);
    run(delete.arg(in_repository(PLAIN_MANIFEST)), "")
}

/// Waits for Klamm's resources to go, so a finalizer that hangs fails the test that made it.
fn remove(namespace: &str) -> Result<(), String> {
    let start = Instant::now();
    let delete = |args: &[&str]| {
        run(Command::new("kubectl").args(["--namespace", namespace, "delete"]).args(args), "")
    };
    run(helm(namespace).args(["uninstall", RELEASE, "--ignore-not-found", &timeout()]), "")?;
    delete(&["klamm,statefulsets,deployments", "--all", &timeout()])?;
    // Left to the namespace's controller, these would cost half their grace period. Even so,
    // brokers that have lost their rights take 20 s, which only a test that runs alone waits for.
    delete(&["pods", "--all", "--now", "--wait=false"])?;
    delete(&["namespace", namespace, "--ignore-not-found", "--wait=false"])?;
    println!("after {:.1?}: {namespace} is on its way out", start.elapsed());
    Ok(())
}

fn helm(namespace: &str) -> Command {
    let mut helm = Command::new("helm");
    helm.args(["--namespace", namespace]);
    helm
}

fn timeout() -> String {
    format!("--timeout={}s", PATIENCE.as_secs())
}
