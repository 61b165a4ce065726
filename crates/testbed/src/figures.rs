//! Summing up repeated measurements.

/// The middle value.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    percentile(&mut values.into_iter().collect::<Vec<_>>(), 50)
}

/// The value that `rank` in a hundred are below. NaN where there are no values.
pub fn percentile(values: &mut [f64], rank: usize) -> f64 {
    values.sort_unstable_by(f64::total_cmp);
    values.get(values.len() * rank / 100).copied().unwrap_or(f64::NAN)
}
