//! The arguments of a tool or a prompt, from `key=value` and `--args`.

use anyhow::Result;
use serde_json::Value;
use sidetone::model::Object;

use crate::exit::Exit;
use crate::names;
use crate::schema::Schema;

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// An argument, typed by its schema. Repeat a key to fill an array
    #[arg(value_name = "KEY=VALUE", value_parser = parse_pair)]
    pairs: Vec<(String, String)>,

    /// All the arguments as a JSON object, or @FILE to read one. A KEY=VALUE replaces its field
    #[arg(long = "args", value_name = "JSON", value_parser = parse_object)]
    object: Option<Object>,
}

impl Arguments {
    pub fn typed_by(&self, schema: &Value) -> Result<Object> {
        let schema = Schema::new(schema);
        let mut arguments = self.object.clone().unwrap_or_default();
        let known = schema.property_names();
        let mut given = arguments.keys().chain(self.pairs.iter().map(|(name, _)| name));
        if let Some(name) = given.find(|name| !schema.is_open() && !known.contains(&name.as_str())) {
            return Err(names::unknown("argument", name, &known));
        }
        arguments.extend(self.typed_pairs(&schema)?);

        let mut missing = schema.required();
        missing.retain(|name| !arguments.contains_key(*name));
        match missing[..] {
            [] => Ok(arguments),
            [name] => Err(Exit::Usage.error(format!("the argument `{name}` is required: add {name}=VALUE"))),
            _ => Err(Exit::Usage.error(format!("the arguments {} are required", names::quoted(&missing, ", ")))),
        }
    }

    fn typed_pairs(&self, schema: &Schema<'_>) -> Result<Object> {
        let mut typed = Object::new();
        for (name, text) in &self.pairs {
            let value = schema.property(name).read(text);
            let value =
                value.map_err(|expected| Exit::Usage.error(format!("`{name}` takes {expected}, not `{text}`")))?;
            match (typed.get_mut(name), value) {
                (None, value) => drop(typed.insert(name.clone(), value)),
                (Some(Value::Array(earlier)), Value::Array(more)) => earlier.extend(more),
                (Some(_), _) => return Err(Exit::Usage.error(format!("`{name}` is given twice, and is no array"))),
            }
        }
        Ok(typed)
    }
}

pub fn parse_pair(pair: &str) -> Result<(String, String), &'static str> {
    match pair.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.into(), value.into())),
        _ => Err("expected KEY=VALUE; a server's command comes after `--`"),
    }
}

pub fn parse_object(argument: &str) -> Result<Object, String> {
    let json = match argument.strip_prefix('@') {
        Some(path) => std::fs::read_to_string(path).map_err(|error| format!("cannot read {path}: {error}"))?,
        None => argument.to_owned(),
    };
    serde_json::from_str(json.trim_start_matches('\u{feff}'))
        .map_err(|error| format!("expected a JSON object: {error}"))
}
