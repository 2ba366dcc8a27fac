//! Kubernetes quantities, such as `1.5Gi`, as numbers of bytes.

/// The value of a quantity.
pub fn bytes(quantity: &str) -> Option<f64> {
    let number = quantity.trim_end_matches(char::is_alphabetic);
    let unit = quantity.strip_prefix(number)?;
    let power = |units: [&str; 7]| (0..).zip(units).find(|(_, it)| *it == unit).map(|(n, _)| n);
    let decimal = power(["m", "", "k", "M", "G", "T", "P"]).map(|n| 1000f64.powi(n - 1));
    let binary = power(["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]).map(|n| 1024f64.powi(n));
    Some(number.parse::<f64>().ok()? * decimal.or(binary)?)
}

pub fn is_smaller(left: &str, right: &str) -> bool {
    // Kubernetes rounds a fraction of a byte up when it rewrites a quantity.
    matches!((bytes(left), bytes(right)), (Some(left), Some(right)) if right - left >= 1.0)
}

/// Rounded up to whole mebibytes and two digits, so that a status which shows it seldom changes.
pub fn rounded(bytes: u64) -> String {
    let (mut amount, mut unit) = (bytes.div_ceil(1 << 20), "Mi");
    for larger in ["Gi", "Ti", "Pi"] {
        if amount >= 10 << 10 {
            (amount, unit) = (amount.div_ceil(1 << 10), larger);
        }
    }
    let step = 10_u64.pow(amount.checked_ilog10().unwrap_or(0).saturating_sub(1));
    format!("{}{unit}", amount.next_multiple_of(step))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_compare_by_value_whatever_their_spelling() {
        for (left, right) in [("1.5Gi", "1536Mi"), ("1G", "1e9"), ("1.1Gi", "1181116006400m")] {
            assert!(!is_smaller(left, right) && !is_smaller(right, left), "{left} = {right}");
        }
        for (left, right) in [("10G", "10Gi"), ("900Gi", "1Ti"), ("999999", "1M")] {
            assert!(is_smaller(left, right) && !is_smaller(right, left), "{left} < {right}");
        }
    }

    #[test]
    fn rounding_keeps_two_digits_and_never_understates() {
        let sizes = [0, 1, 99 << 20, 101 << 20, 3 << 30, 123 << 30, u64::MAX];
        assert_eq!(
            sizes.map(rounded),
            ["0Mi", "1Mi", "99Mi", "110Mi", "3100Mi", "130Gi", "17000Pi"]
        );
    }
}
