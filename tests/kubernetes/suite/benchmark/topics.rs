//! How soon thousands of Topics are ready, and what they cost the operator.

use std::env;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::resources::manifest;
use crate::support::{Install, eventually, observe_until, run};

const SAMPLE_INTERVAL: Duration = Duration::from_secs(2);
const IDLE: Duration = Duration::from_secs(20);
const MEMORY: &str = "process_resident_memory_bytes";
const CPU: &str = "process_cpu_seconds_total";
const PASSES: &str = r#"klamm_operator_reconciliations_total{kind="Topic""#;
const WRITES: &str = "klamm_operator_kubernetes_writes_total";

/// `KLAMM_TOPICS` sets another number of Topics.
#[test]
fn two_thousand_topics_turn_ready() {
    let count: usize = env::var("KLAMM_TOPICS").map_or(2000, |count| count.parse().unwrap());
    let install = Install::alone(&[]);
    let mut operator = install.leading_operator();
    let metric = |pod: &str, name| install.operator_metric(pod, name).unwrap();
    let mib = |bytes: f64| bytes / f64::from(1 << 20);
    println!("with no Topics, the operator has {:.1} MiB", mib(metric(&operator, MEMORY)));

    let spec = json!({"partitions": 3, "replicas": 3, "config": {"retention.ms": 86_400_000}});
    let topics = (0..count).map(|index| manifest("Topic", &format!("t-{index}"), spec.clone()));
    let list = json!({"apiVersion": "v1", "kind": "List", "items": topics.collect::<Vec<_>>()});
    let mut peak = 0.0_f64;
    thread::scope(|scope| {
        let applying = scope.spawn(|| {
            let start = Instant::now();
            let apply = ["apply", "--server-side", "--filename=-"];
            run(&mut install.kubectl_command(&apply), &list.to_string()).unwrap();
            let applied = start.elapsed();
            // Listing them all is too costly to poll with.
            install.await_ready(&format!("topic/t-{}", count - 1));
            observe_until("all are Ready", || ready_topics(&install), |&ready| ready == count);
            println!("{count} Topics: kubectl apply took {applied:.1?}, and all were Ready {:.1?} after it began (target: 60 s)", start.elapsed());
        });
        while !applying.is_finished() {
            thread::sleep(SAMPLE_INTERVAL);
            peak = peak.max(metric(&operator, MEMORY));
        }
    });
    let [cpu, passes, writes] = [CPU, PASSES, WRITES].map(|name| metric(&operator, name));
    println!(
        "the operator: at most {:.1} MiB (target: 64), {cpu} s of CPU, {passes} passes",
        mib(peak)
    );

    thread::sleep(IDLE);
    println!(
        "idle for {IDLE:?}: {:.1} MiB, {:.2} s of CPU, {} passes, {} writes",
        mib(metric(&operator, MEMORY)),
        metric(&operator, CPU) - cpu,
        metric(&operator, PASSES) - passes,
        metric(&operator, WRITES) - writes,
    );

    install.kill_operator();
    operator = install.leading_operator();
    eventually("a new operator has checked every Topic", || {
        let passes = install.operator_metric(&operator, PASSES)?;
        if passes >= count as f64 { Ok(()) } else { Err(format!("{passes} passes")) }
    });
    println!("after a restart: {:.1} MiB", mib(metric(&operator, MEMORY)));

    // One request, where `kubectl delete` would make two for each.
    let all = format!("/apis/klamm.dev/v1/namespaces/{}/topics", install.namespace);
    eventually("the Topics are deleted", || install.try_kubectl(&["delete", "--raw", &all]));
}

fn ready_topics(install: &Install) -> Result<usize, String> {
    let column = r#"--output=jsonpath={.items[*].status.conditions[?(@.type=="Ready")].status}"#;
    Ok(install.try_kubectl(&["get", "topics", column])?.matches("True").count())
}
