//! A request's JSON from its path, query string and body, and a response's exposed part.

use std::borrow::Cow;

use serde_json::{Map, Value};
use symbolon_wire::Invalid;
use symbolon_wire::http::{Exposed, Form, Parameter, Route};

use crate::Problem;

/// The checked and encoded request.
pub(crate) fn request(route: &Route, path: &[(&str, &str)], query: &str, body: &[u8]) -> Result<Vec<u8>, Problem> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii();
    let given = parameters(route, path, query)?;
    let json: Cow<'_, [u8]> = match body.strip_prefix(b"{").map(<[u8]>::trim_ascii_start) {
        _ if body.is_empty() => Value::from(given).to_string().into_bytes().into(),
        // One object holds both, so a field that is given twice is refused like any other.
        Some(rest) if !given.is_empty() => {
            let given = Value::from(given).to_string();
            let comma: &[u8] = if rest.starts_with(b"}") { b"" } else { b"," };
            [&given.as_bytes()[..given.len() - 1], comma, rest].concat().into()
        }
        _ => body.into(),
    };
    let encoded = route
        .request
        .request(&json)
        .map_err(|invalid: Invalid| Problem::invalid(invalid.path(), invalid.problem().to_string()))?;
    check_maximums(route, &json).map(|()| encoded)
}

fn parameters(route: &Route, path: &[(&str, &str)], query: &str) -> Result<Map<String, Value>, Problem> {
    let mut given = Map::new();
    let mut add = |parameter: &Parameter, text: &str| {
        let value = match (parameter.form, text) {
            (Form::Bool, "true" | "false") => Value::Bool(text == "true"),
            (Form::Enum, _) if let Ok(number) = text.parse::<i32>() => number.into(),
            _ => text.into(),
        };
        let name = parameter.names[1];
        match given.get_mut(name) {
            Some(Value::Array(list)) => list.push(value),
            Some(_) => return Err(Problem::invalid(name, "the parameter is given twice")),
            None => drop(given.insert(name.to_owned(), if parameter.is_list { vec![value].into() } else { value })),
        }
        Ok(())
    };
    for (name, text) in path {
        route
            .parameters
            .iter()
            .filter(|parameter| parameter.in_path == Some(name))
            .try_for_each(|parameter| add(parameter, text))?;
    }
    for (name, text) in url::form_urlencoded::parse(query.as_bytes()) {
        let known =
            route.parameters.iter().find(|parameter| parameter.in_path.is_none() && parameter.names.contains(&&*name));
        add(known.ok_or_else(|| Problem::invalid(&name, format!("unknown parameter `{name}`")))?, &text)?;
    }
    Ok(given)
}

fn check_maximums(route: &Route, json: &[u8]) -> Result<(), Problem> {
    if route.maximums.is_empty() {
        return Ok(());
    }
    let request: Value = serde_json::from_slice(json).map_err(|_| Problem::invalid("", "the body cannot be read"))?;
    for (name, most) in route.maximums.iter().flat_map(|(names, most)| names.map(|name| (name, *most))) {
        let text = request[name].as_str().map_or_else(|| request[name].to_string(), str::to_owned);
        if text
            .parse::<u64>()
            .map_or_else(|_| text.parse::<f64>().is_ok_and(|number| number > most as f64), |number| number > most)
        {
            return Err(Problem::invalid(name, format!("it is above the limit of {most}")));
        }
    }
    Ok(())
}

/// Removes every field that the route does not name.
pub(crate) fn expose(value: &mut Value, exposed: &[Exposed]) {
    match value {
        Value::Array(list) => list.iter_mut().for_each(|item| expose(item, exposed)),
        Value::Object(object) => object.retain(|name, value| {
            let Some(field) = exposed.iter().find(|field| field.name == name) else { return false };
            match (field.within, value) {
                (Some(within), Value::Object(map)) if field.is_map => {
                    map.values_mut().for_each(|value| expose(value, within))
                }
                (Some(within), value) => expose(value, within),
                (None, _) => {}
            }
            true
        }),
        _ => {}
    }
}
