//! Each mechanism's client against its server, also with tokens that were tampered with.

use super::*;
use crate::Secret;
use crate::scram::Credential;

const USER: &str = "a,=b";

struct OneUser(Secret, [Credential; 2]);

impl Accounts for OneUser {
    fn password(&self, user: &str) -> Option<&Secret> {
        (user == USER).then_some(&self.0)
    }

    fn credential(&self, user: &str, hash: Hash) -> Option<&Credential> {
        (user == USER).then_some(&self.1[hash as usize - 1])
    }

    fn decoy_key(&self) -> [u8; 16] {
        [7; 16]
    }
}

fn accounts() -> OneUser {
    let password = Secret::from("pencil");
    OneUser(password.clone(), Hash::ALL.map(|hash| Credential::new(hash, &password)))
}

/// `tamper` gets each of the client's tokens, with its number.
fn run(
    login: &Login,
    accounts: &OneUser,
    tamper: impl Fn(usize, &mut Vec<u8>),
) -> Result<String, Failure> {
    let ((mut attempt, mut token), mut exchange) =
        (login.attempt(), Exchange::new(login.mechanism));
    for number in 0.. {
        tamper(number, &mut token);
        match exchange.step(&token, accounts)? {
            Step::Challenge(next, challenge) => {
                exchange = next;
                token = attempt.step(&challenge).map_err(|_| Failure::Malformed)?.unwrap();
            }
            Step::Done { user, last_token } => {
                assert_eq!(attempt.step(&last_token), Ok(None));
                return Ok(user);
            }
        }
    }
    unreachable!()
}

#[test]
fn an_unknown_user_fails_just_as_a_wrong_password_does() {
    let accounts = accounts();
    for mechanism in Mechanism::ALL {
        let log_in = |user, password: &str| {
            run(&Login::new(mechanism, user, password.into()), &accounts, |_, _| {})
        };
        assert_eq!(log_in(USER, "pencil"), Ok(USER.into()));
        assert_eq!(log_in(USER, "pen"), Err(Failure::WrongCredentials(USER.into())));
        assert_eq!(log_in("nobody", "pencil"), Err(Failure::WrongCredentials("nobody".into())));
        assert_eq!(log_in("nobody", ""), Err(Failure::WrongCredentials("nobody".into())));
    }
}

#[test]
fn no_token_gets_in_with_a_byte_changed_or_its_end_cut_off() {
    let accounts = accounts();
    for mechanism in Mechanism::ALL {
        let login = Login::new(mechanism, USER, "pencil".into());
        for (which, at, byte) in (0..2).flat_map(|which| {
            (0..170).flat_map(move |at| [None, Some(b','), Some(0xff)].map(|it| (which, at, it)))
        }) {
            let changed = std::cell::Cell::new(false);
            let outcome = run(&login, &accounts, |number, token| {
                if number == which && token.get(at).is_some_and(|&old| Some(old) != byte) {
                    changed.set(true);
                    match byte {
                        Some(byte) => token[at] = byte,
                        None => token.truncate(at),
                    }
                }
            });
            assert_eq!(outcome.is_err(), changed.get(), "{mechanism} {which} {at} {byte:?}");
        }
    }
}

#[test]
fn a_client_refuses_a_server_that_lacks_the_credential() {
    let (accounts, mechanism) = (accounts(), Mechanism::Scram(Hash::Sha512));
    let login = Login::new(mechanism, USER, "pencil".into());
    let (mut attempt, first) = login.attempt();
    let Ok(Step::Challenge(_, challenge)) = Exchange::new(mechanism).step(&first, &accounts) else {
        panic!("no challenge");
    };
    attempt.step(&challenge).unwrap();
    assert!(attempt.step(b"v=AAAA").is_err());
}
