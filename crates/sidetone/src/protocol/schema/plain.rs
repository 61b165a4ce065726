//! A quick yes for values of simple schemas. It never says no: what it does not accept goes to the full validator.
//!
//! It reads JSON text, so that clean arguments and results are never built up as a `Value`.

use serde_json::Value;

use crate::support::json::{end_of_string, plain_integer, plain_string_length, skip_space};

pub(super) enum Plain {
    Any,
    Boolean,
    /// Each choice is JSON text.
    String {
        choices: Option<Vec<String>>,
    },
    Number {
        whole: bool,
        minimum: f64,
        maximum: f64,
    },
    Array(Box<Plain>),
    Nullable(Box<Plain>),
    Object(Members),
}

pub(super) struct Members {
    fields: Vec<(String, Plain)>,
    /// One bit for each of the fields.
    required: u128,
    /// The shape of members with other names, if they are allowed.
    others: Option<Box<Plain>>,
}

/// What to do with a value that fits the schema, but that a handler's type may read differently: an unknown name may be
/// an alias, and `""` may be no value of an optional field.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Doubts {
    Accept,
    Refuse,
}

const ANNOTATIONS: [&str; 9] =
    ["title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly", "format", "x-mcp-header"];

/// Past this, an `f64` no longer tells neighbouring integers apart.
const EXACT: f64 = (1_u64 << 53) as f64;

impl Plain {
    /// `None` where the schema has a keyword that this does not understand.
    pub fn compile(schema: &Value) -> Option<Self> {
        if *schema == true {
            return Some(Self::Any);
        }
        let keywords = schema.as_object()?;
        if let Some([kind, null]) = schema["type"].as_array().map(Vec::as_slice)
            && null == "null"
            && schema["enum"].as_array().is_none_or(|values| values.contains(&Value::Null))
        {
            let mut inner = schema.clone();
            inner["type"] = kind.clone();
            return Some(Self::Nullable(Box::new(Self::compile(&inner)?)));
        }
        let only = |known: &[&str]| {
            let understood = |key: &str| key == "type" || known.contains(&key) || ANNOTATIONS.contains(&key);
            keywords.keys().all(|key| understood(key))
        };
        let Some(kind) = keywords.get("type") else { return only(&[]).then_some(Self::Any) };
        match kind.as_str()? {
            "boolean" if only(&[]) => Some(Self::Boolean),
            "string" if only(&["enum"]) => Some(Self::String {
                choices: schema["enum"].as_array().map(|choices| choices.iter().map(Value::to_string).collect()),
            }),
            kind @ ("number" | "integer") if only(&["minimum", "maximum"]) => Some(Self::Number {
                whole: kind == "integer",
                minimum: schema["minimum"].as_f64().unwrap_or(f64::MIN),
                maximum: schema["maximum"].as_f64().unwrap_or(f64::MAX),
            }),
            "array" if only(&["items"]) => {
                Some(Self::Array(Box::new(keywords.get("items").map_or(Some(Self::Any), Self::compile)?)))
            }
            "object" if only(&["properties", "required", "additionalProperties"]) => {
                Members::compile(schema).map(Self::Object)
            }
            _ => None,
        }
    }

    /// `json` is known to be valid.
    pub fn accepts(&self, json: &str, doubts: Doubts) -> bool {
        self.read(json, doubts).is_some()
    }

    /// Reads the value at the start of `json`, and gives the text after it.
    fn read<'a>(&self, json: &'a str, doubts: Doubts) -> Option<&'a str> {
        let json = skip_space(json);
        match self {
            Self::Any => {
                // Not all JSON fits a `Value`: `1e999` does not.
                let mut values = serde_json::Deserializer::from_str(json).into_iter::<Value>();
                values.next()?.ok()?;
                json.get(values.byte_offset()..)
            }
            Self::Boolean => json.strip_prefix("true").or_else(|| json.strip_prefix("false")),
            Self::Nullable(shape) => json.strip_prefix("null").or_else(|| shape.read(json, doubts)),
            Self::String { choices } => {
                let (string, rest) = split_string(json)?;
                choices.as_ref().is_none_or(|choices| choices.iter().any(|choice| choice == string)).then_some(rest)
            }
            Self::Number { whole, minimum, maximum } => {
                let (number, length) = match plain_integer(json.as_bytes()) {
                    Some((number, length)) => (number as f64, length),
                    None => any_number(json, *whole)?,
                };
                (number.abs() < EXACT && (*minimum..=*maximum).contains(&number)).then(|| &json[length..])
            }
            Self::Array(shape) => read_each(json, ['[', ']'], |item| shape.read(item, doubts)),
            Self::Object(members) => members.read(json, doubts),
        }
    }
}

impl Members {
    fn compile(schema: &Value) -> Option<Self> {
        let field = |(name, schema): (&String, &Value)| Some((name.clone(), Plain::compile(schema)?));
        let properties = schema["properties"].as_object().filter(|fields| fields.len() <= u128::BITS as usize)?;
        let fields: Vec<_> = properties.iter().map(field).collect::<Option<_>>()?;
        let mut required = 0;
        for name in schema["required"].as_array().into_iter().flatten() {
            required |= 1 << fields.iter().position(|(field, _)| name == field)?;
        }
        let others = match schema.get("additionalProperties") {
            Some(Value::Bool(false)) => None,
            Some(schema) => Some(Box::new(Plain::compile(schema)?)),
            None => Some(Box::new(Plain::Any)),
        };
        Some(Self { fields, required, others })
    }

    fn read<'a>(&self, json: &'a str, doubts: Doubts) -> Option<&'a str> {
        let others = self.others.as_ref().filter(|_| doubts == Doubts::Accept || self.fields.is_empty());
        let mut seen = 0_u128;
        let rest = read_each(json, ['{', '}'], |member| {
            // With an escape, a known name could pass for an unknown one.
            let (name, rest) = member.split_at(plain_string_length(member.as_bytes())?);
            let name = &name.as_bytes()[1..name.len() - 1];
            let value = skip_space(skip_space(rest).strip_prefix(':')?);
            // Names are short, and most differ in their length or their first letter.
            let is_named = |field: &str| field.len() == name.len() && field.bytes().zip(name).all(|(a, b)| a == *b);
            let Some(at) = self.fields.iter().position(|(field, _)| is_named(field)) else {
                return others?.read(value, doubts);
            };
            let bit = 1 << at;
            let may_be_unset = doubts == Doubts::Refuse && self.required & bit == 0 && value.starts_with(r#""""#);
            if seen & bit != 0 || may_be_unset {
                return None;
            }
            seen |= bit;
            self.fields[at].1.read(value, doubts)
        })?;
        (seen & self.required == self.required).then_some(rest)
    }
}

/// The number at the start of `json`, and its length.
fn any_number(json: &str, must_be_whole: bool) -> Option<(f64, usize)> {
    let is_part = |byte: &u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
    let digits = &json[..json.bytes().take_while(is_part).count()];
    let number = match digits.parse::<i64>() {
        // serde_json reads `-0` as a float.
        Ok(integer) if digits != "-0" => integer as f64,
        _ if must_be_whole => return None,
        _ => digits.parse().ok()?,
    };
    Some((number, digits.len()))
}

/// Has `read` take each item between two brackets, and gives the text after them.
#[inline(always)]
fn read_each<'a>(
    json: &'a str,
    [open, close]: [char; 2],
    mut read: impl FnMut(&'a str) -> Option<&'a str>,
) -> Option<&'a str> {
    let mut rest = skip_space(json.strip_prefix(open)?);
    while !rest.starts_with(close) {
        rest = skip_space(read(rest)?);
        rest = rest.strip_prefix(',').map_or(rest, skip_space);
    }
    rest.strip_prefix(close)
}

/// The string at the start of `json`, with its quotes, and the text after it.
#[inline]
fn split_string(json: &str) -> Option<(&str, &str)> {
    json.starts_with('"').then(|| json.split_at_checked(end_of_string(json.as_bytes(), 1)))?
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Members that fit the schema below, and near misses.
    #[rustfmt::skip]
    const MEMBERS: [&str; 30] = [
        r#""n":1"#, r#""n" : 9"#, r#""n":10"#, r#""n":-0"#, r#""n":1.5"#, r#""n":"1""#, r#""\u006e":99"#, r#""n":null"#,
        r#""x":-2.5e0"#, r#""x":1e999"#, r#""x":true"#, r#""x":null"#,
        r#""s":"a""#, r#""s":"\u0061""#, r#""s":"c""#, r#""s":"a\"""#, r#""\u0073":"c""#,
        r#""list":[]"#, r#""list":[ true , false ]"#, r#""list":[true,0]"#, r#""list":{}"#,
        r#""map":{}"#, r#""map":{"k":"\\","l":"}"}"#, r#""map":{"k":1}"#, r#""map":[]"#,
        r#""closed":{}"#, r#""closed":{"k":1}"#,
        r#""other":[{"n":"x"}]"#, r#""other":"\"n\":1""#, r#""other":1e999"#,
    ];

    #[test]
    fn whatever_it_accepts_the_full_validator_accepts() {
        let schema = json!({ "type": "object", "required": ["n"], "properties": {
            "n": { "type": "integer", "minimum": 0, "maximum": 9 },
            "x": { "type": ["number", "null"] },
            "s": { "type": "string", "enum": ["a", "b"] },
            "list": { "type": "array", "items": { "type": "boolean" } },
            "map": { "type": "object", "properties": {}, "additionalProperties": { "type": "string" } },
            "closed": { "type": "object", "properties": {}, "additionalProperties": false },
        } });
        let plain = Plain::compile(&schema).unwrap();
        let full = jsonschema::validator_for(&schema).unwrap();
        let mut random = fastrand::Rng::with_seed(7);
        let mut accepted = 0;
        for _ in 0..20_000 {
            let members: Vec<_> = (0..random.usize(..4)).map(|_| MEMBERS[random.usize(..MEMBERS.len())]).collect();
            let json = format!("{{ {} }}", members.join(" ,"));
            if plain.accepts(&json, Doubts::Accept) {
                assert!(full.is_valid(&serde_json::from_str(&json).unwrap()), "{json}");
                accepted += 1;
            }
        }
        assert!(accepted > 500, "only {accepted} were accepted");
    }
}
