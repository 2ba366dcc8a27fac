//! Listeners' own TLS and SASL settings, and the secrets among them.

use klamm_security::ClientAuth;

use super::{assert_mentions, configs, settings};
use crate::{Configs, PrincipalMapping, from_pairs, validate_live_broker};

const LISTENERS: &str = "listeners=PLAINTEXT://:1,SSL://:2,SASL_SSL://:3 \
                         ssl.keystore.location=a ssl.truststore.location=b";

fn with_jaas(jaas: &str) -> Configs {
    let mut pairs = configs(&format!("{LISTENERS} sasl.enabled.mechanisms=plain"));
    pairs.insert("listener.name.SASL_SSL.plain.sasl.jaas.config".into(), jaas.into());
    pairs
}

#[test]
fn a_sasl_listener_asks_for_certificates_only_under_its_own_name() {
    let client_auth = |words: &str| {
        let settings = settings(&format!("{LISTENERS} {words}"));
        ["SSL", "SASL_SSL"]
            .map(|it| settings.security_of(it).unwrap().tls.unwrap().options.client_auth)
    };
    assert_eq!(client_auth("ssl.client.auth=Required"), [ClientAuth::Required, ClientAuth::None]);
    let own = client_auth("listener.name.sasl_ssl.ssl.client.auth=requested");
    assert_eq!(own, [ClientAuth::None, ClientAuth::Requested]);
}

#[test]
fn a_misspelt_listener_gets_a_warning() {
    let words = "listener.name.sll.ssl.client.auth=required listener.name.ssl.ssl.client.auth=none";
    let (_, warnings) = from_pairs(&configs(&format!("{LISTENERS} {words}"))).unwrap();
    assert_eq!(warnings.len(), 1);
    assert_mentions(&warnings[0], &["listener.name.sll.", "no such listener"]);
}

#[test]
fn jaas_options_are_read_however_they_are_quoted() {
    let jaas = r#"a.Plain REQUIRED user_a="x \"; user_z=\\" user_b = 'y'  user_c=z user_d="" ;"#;
    let (settings, _) = from_pairs(&with_jaas(jaas)).unwrap();
    let passwords = settings.security_of("SASL_SSL").unwrap().sasl.unwrap().passwords;
    let passwords: Vec<_> =
        passwords.iter().map(|(user, it)| (user.as_str(), it.reveal())).collect();
    assert_eq!(passwords, [("a", r#"x "; user_z=\"#), ("b", "y"), ("c", "z")]);
}

#[test]
fn a_secret_shows_in_no_error_and_no_description() {
    for bad in ["a.Plain required user_a=\"hunter2".to_owned(), "hunter2".repeat(10_000)] {
        let error = from_pairs(&with_jaas(&bad)).unwrap_err().to_string();
        assert!(error.contains("sasl.jaas.config") && !error.contains("hunter2"), "{error}");
    }
    let mut pairs = with_jaas("a.Plain required user_a=hunter2;");
    assert!(!validate_live_broker(&pairs).unwrap_err().to_string().contains("hunter2"));
    pairs.extend(configs("ssl.keystore.key=hunter2"));
    let (settings, _) = from_pairs(&pairs).unwrap();
    let shown = format!("{:?}", (&settings, settings.describe(), settings.security_of("SASL_SSL")));
    assert!(!shown.contains("hunter2"));
    assert!(settings.describe().iter().any(|it| it.name == "ssl.keystore.key" && it.sensitive));
}

#[test]
fn the_first_mapping_rule_that_fits_the_whole_subject_decides() {
    let rules = r"RULE:^CN=(.*?),OU=Service\/s$/$1x/, RULE:CN=([^,]*),O=(\w+)/$1@$2/L";
    let user = |rules: &str, subject| PrincipalMapping::parse(rules).unwrap().user(subject);
    assert_eq!(user(rules, "CN=App,OU=Service/s").unwrap(), "Appx");
    assert_eq!(user(rules, "CN=Ann,O=Shop").unwrap(), "ann@shop");
    assert_eq!(user(rules, "CN=Ann,O=Shop,C=AT"), None);
    assert_eq!(user(&format!("{rules},DEFAULT"), "CN=Ann").unwrap(), "CN=Ann");
}
