//! Damage to a pipeline's output.

use crate::checker::pipeline::{History, Source, Violation, check};
use crate::checker::records::Record;

const A0: (Source, Record) = ((0, 0), Record { producer: 0, number: 0 });
const A1: (Source, Record) = ((0, 1), Record { producer: 0, number: 2 });
const B0: (Source, Record) = ((1, 0), Record { producer: 0, number: 1 });

fn check_outputs(outputs: &[&[(Source, Record)]]) -> Vec<Violation> {
    let outputs = outputs.iter().map(|partition| partition.to_vec()).collect();
    check(&History { inputs: [A0, A1, B0].into(), outputs })
}

#[test]
fn only_one_input_partition_within_one_output_partition_has_an_order() {
    assert_eq!(check_outputs(&[&[A0, A1, B0]]), []);
    assert_eq!(check_outputs(&[&[A1, B0], &[A0]]), []);
    assert_eq!(check_outputs(&[&[A1, B0, A0]]), [Violation::Reordered(A0.0)]);
}

#[test]
fn a_missing_output_is_caught() {
    assert_eq!(check_outputs(&[&[A0], &[B0]]), [Violation::Missing(A1.0)]);
}

#[test]
fn a_repeated_output_is_caught_in_any_partition() {
    assert_eq!(check_outputs(&[&[A0, A1, A1, B0]]), [Violation::Repeated(A1.0)]);
    assert_eq!(check_outputs(&[&[A0, A1, B0], &[A0]]), [Violation::Repeated(A0.0)]);
}

#[test]
fn an_output_without_its_input_is_caught() {
    for source in [A0.0, (0, 2)] {
        let violations = check_outputs(&[&[A0, A1, B0, (source, B0.1)]]);
        assert_eq!(violations, [Violation::Invented(source, B0.1)]);
    }
}
