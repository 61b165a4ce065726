//! Redaction never panics, and no surrounding text lets a known value or a vendor's token through.

#![no_main]

use sidetone::Redactor;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let redactor = Redactor::new().key("iban").value("Zq7é");
    assert!(!redactor.text(text).contains("Zq7é"));

    let (before, after) = text.split_once('\0').unwrap_or((text, ""));
    let secret = "A1b2C3d4E5f6G7h8I9j0K1l2M3n4O5p6Q7r8";
    let masked = redactor.text(&format!("{before} ghp_{secret} {after}")).into_owned();
    assert!(!masked.contains(secret) || text.contains(&secret[..8]), "{masked}");

    if let Ok(mut value) = serde_json::from_str(text) {
        redactor.json(&mut value);
        assert!(!value.to_string().contains("Zq7é"));
    }
});
