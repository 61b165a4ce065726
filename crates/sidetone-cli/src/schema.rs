//! Reads as much of a JSON Schema as it takes to give typed text its type. The server does the validating.

use serde_json::Value;

/// How many subschemas are read for one value, since references can loop.
const MAX_PARTS: usize = 256;

/// The schema of one value: itself, and whatever it refers to or combines.
pub struct Schema<'a> {
    root: &'a Value,
    parts: Vec<&'a Value>,
}

impl<'a> Schema<'a> {
    pub fn new(root: &'a Value) -> Self {
        Self::of(root, vec![root])
    }

    fn of(root: &'a Value, mut parts: Vec<&'a Value>) -> Self {
        let mut next = 0;
        while let Some(&part) = parts.get(next).filter(|_| parts.len() < MAX_PARTS) {
            parts.extend(part["$ref"].as_str().and_then(|reference| root.pointer(reference.strip_prefix('#')?)));
            parts.extend(["anyOf", "oneOf", "allOf"].into_iter().flat_map(|keyword| members(&part[keyword])));
            next += 1;
        }
        Self { root, parts }
    }

    /// The first value of a keyword.
    pub fn get(&self, keyword: &str) -> Option<&'a Value> {
        self.parts.iter().find_map(|part| part.get(keyword)).filter(|value| !value.is_null())
    }

    pub fn property(&self, name: &str) -> Self {
        let declared: Vec<_> = self.parts.iter().filter_map(|part| part["properties"].get(name)).collect();
        Self::of(
            self.root,
            if declared.is_empty() { Vec::from_iter(self.get("additionalProperties")) } else { declared },
        )
    }

    pub fn items(&self) -> Self {
        Self::of(self.root, Vec::from_iter(self.get("items")))
    }

    pub fn required(&self) -> Vec<&'a str> {
        self.parts
            .first()
            .map(|part| members(&part["required"]).filter_map(Value::as_str).collect())
            .unwrap_or_default()
    }

    /// The required ones come first, in their order.
    pub fn property_names(&self) -> Vec<&'a str> {
        let mut names = self.required();
        for (name, _) in self.parts.iter().filter_map(|part| part["properties"].as_object()).flatten() {
            if !names.contains(&name.as_str()) {
                names.push(name);
            }
        }
        names
    }

    /// Whether a property that it does not name is more likely meant than misspelt.
    pub fn is_open(&self) -> bool {
        match self.get("additionalProperties") {
            _ if self.get("patternProperties").is_some() => true,
            Some(additional) => *additional != Value::Bool(false),
            None => self.property_names().is_empty(),
        }
    }

    /// The values of an enumeration, each with its title if it has one.
    pub fn choices(&self) -> Vec<(&'a Value, Option<&'a str>)> {
        let of_part = |part: &'a Value| {
            let listed = members(&part["enum"]).enumerate().map(|(at, value)| (value, part["enumNames"][at].as_str()));
            listed.chain(part.get("const").map(|value| (value, part["title"].as_str())))
        };
        self.parts.iter().copied().flat_map(of_part).collect()
    }

    /// The types that it allows, `null` aside. None means any.
    pub fn types(&self) -> Vec<&'a str> {
        let declared = self.parts.iter().flat_map(|part| members(&part["type"]).chain([&part["type"]]));
        let mut types: Vec<_> = declared.filter_map(Value::as_str).collect();
        if types.is_empty() {
            types.extend(self.choices().into_iter().map(|(value, _)| type_of(value)));
        }
        types.retain(|name| *name != "null");
        types.sort_unstable();
        types.dedup();
        types
    }

    /// The value that `text` stands for, or what was expected.
    pub fn read(&self, text: &str) -> Result<Value, String> {
        let types = self.types();
        if types.is_empty() {
            return Ok(serde_json::from_str(text).unwrap_or_else(|_| text.into()));
        }
        let allows_text = types.contains(&"string");
        let json = serde_json::from_str::<Value>(text).ok();
        let allowed = |value: &Value| match type_of(value) {
            "string" => false,
            "integer" => types.contains(&"integer") || types.contains(&"number"),
            "null" => !allows_text,
            other => types.contains(&other),
        };
        match json.filter(allowed) {
            Some(value) => Ok(value),
            None if allows_text => Ok(text.into()),
            None => types.iter().find_map(|name| self.read_loosely(name, text)).ok_or_else(|| self.expected()),
        }
    }

    /// The spellings that people use and JSON does not.
    fn read_loosely(&self, kind: &str, text: &str) -> Option<Value> {
        let number = || text.trim().parse::<f64>().ok().filter(|number| number.is_finite());
        match kind {
            "boolean" => match text.trim().to_lowercase().as_str() {
                "true" | "yes" | "y" | "on" | "1" => Some(true.into()),
                "false" | "no" | "n" | "off" | "0" => Some(false.into()),
                _ => None,
            },
            "integer" => {
                let whole = || number().filter(|number| number.fract() == 0.0 && number.abs() < 2_f64.powi(53));
                text.trim().parse::<i64>().ok().or_else(|| whole().map(|number| number as i64)).map(Value::from)
            }
            "number" => number().map(Value::from),
            "array" => self.read_list(text),
            _ => None,
        }
    }

    /// One item, or several with commas between them where a comma cannot be part of an item.
    fn read_list(&self, text: &str) -> Option<Value> {
        let items = self.items();
        if text.trim_start().starts_with('[') || items.types().contains(&"array") {
            return None;
        }
        let is_scalar = |name: &&str| matches!(*name, "boolean" | "integer" | "number");
        let splits = !items.choices().is_empty() || (!items.types().is_empty() && items.types().iter().all(is_scalar));
        let texts = if splits { text.split(',').map(str::trim).collect() } else { vec![text] };
        texts.into_iter().filter(|text| !text.is_empty()).map(|text| items.read(text).ok()).collect()
    }

    pub fn expected(&self) -> String {
        let describe = |name: &str| match name {
            "boolean" => "true or false".to_owned(),
            "integer" => "a whole number".to_owned(),
            "object" => "a JSON object".to_owned(),
            "array" => format!("a JSON array of {}", self.items().types().first().unwrap_or(&"value")) + "s",
            other => format!("a {other}"),
        };
        self.types().into_iter().map(describe).collect::<Vec<_>>().join(" or ")
    }
}

fn members(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(schema: Value, text: &str) -> Result<Value, String> {
        let root = json!({ "properties": { "x": schema }, "$defs": { "n": { "type": "integer" } } });
        Schema::new(&root).property("x").read(text)
    }

    #[test]
    fn a_string_stays_as_it_was_typed() {
        for text in ["007", "true", "null", "\"quoted\"", " [1] ", ""] {
            assert_eq!(read(json!({ "type": "string" }), text), Ok(json!(text)));
            assert_eq!(read(json!({ "anyOf": [{ "type": "string" }, { "type": "null" }] }), text), Ok(json!(text)));
        }
    }

    #[test]
    fn text_takes_the_type_that_its_schema_names() {
        for (schema, text, value) in [
            (json!({ "type": "integer" }), "+007", json!(7)),
            (json!({ "type": "integer" }), "1e3", json!(1000)),
            (json!({ "type": "integer" }), "18446744073709551615", json!(u64::MAX)),
            (json!({ "type": ["integer", "null"] }), "null", json!(null)),
            (json!({ "type": "number" }), ".5", json!(0.5)),
            (json!({ "type": "boolean" }), "True", json!(true)),
            (json!({ "$ref": "#/$defs/n" }), "3", json!(3)),
            (json!({ "enum": ["1", "2"] }), "1", json!("1")),
            (json!({ "type": ["string", "integer"] }), "5", json!(5)),
            (json!({ "type": "object" }), r#"{"a":1}"#, json!({ "a": 1 })),
            (json!({ "type": "array", "items": { "type": "number" } }), "1, 3,2", json!([1, 3, 2])),
            (json!({ "type": "array", "items": { "type": "string" } }), "a,b", json!(["a,b"])),
            (json!({}), "[1]", json!([1])),
            (json!({ "$ref": "#/properties/x" }), "plain", json!("plain")),
        ] {
            assert_eq!(read(schema.clone(), text), Ok(value), "{schema} {text}");
        }
    }

    #[test]
    fn text_that_does_not_fit_is_told_what_was_expected() {
        for (schema, text, expected) in [
            (json!({ "type": "integer" }), "1.5", "a whole number"),
            (json!({ "type": "number" }), "1,5", "a number"),
            (json!({ "type": "number" }), "NaN", "a number"),
            (json!({ "type": "boolean" }), "maybe", "true or false"),
            (json!({ "type": "array", "items": { "type": "string" } }), "[a, b]", "a JSON array of strings"),
        ] {
            assert_eq!(read(schema, text), Err(expected.into()));
        }
    }
}
