//! Contracts with as many kinds as a suite wants.

/// An owner's kinds: their role, what their names begin with, and how many. Each role's are numbered from 10, and the
/// replies to the commands follow those to the queries.
#[derive(Clone, Copy)]
pub(crate) struct Shape(pub(crate) [(&'static str, &'static str, usize); 3]);

pub(crate) fn type_name(kind: &str) -> String {
    kind[..1].to_uppercase() + &kind[1..].replace("_t", "T")
}

impl Shape {
    pub(crate) fn kinds(self, wanted: &[&str]) -> Vec<String> {
        let of_roles = self.0.iter().filter(|(role, ..)| wanted.contains(role));
        of_roles.flat_map(|(_, verb, count)| (0..*count).map(move |n| format!("{verb}_thing{n}"))).collect()
    }

    pub(crate) fn contract(self, owner: &str) -> String {
        let fields =
            "string id = 1; optional string note = 2; repeated int64 amounts = 3; google.protobuf.Timestamp at = 4;";
        let mut text = format!(
            r#"syntax = "proto3"; package {owner}.v1; import "google/protobuf/timestamp.proto";
        import "symbolon/v1/envelope.proto"; import "symbolon/v1/options.proto"; message Thing {{ {fields} }}"#
        );
        let envelope = |role: &str, members: String| {
            let name = type_name(role);
            let role = role.to_uppercase();
            format!(
                r#"message {name}Envelope {{ option (symbolon.v1.envelope) = {{owner: "{owner}", role: {role}}};
            symbolon.v1.{name}Metadata metadata = 1; oneof payload {{ {members} }} }}"#
            )
        };
        for (role, ..) in self.0 {
            let response = if role == "event" { "" } else { r#", response: "Thing""# };
            let mut members = String::new();
            for (number, kind) in (10..).zip(self.kinds(&[role])) {
                let name = type_name(&kind);
                text += &format!(
                    r#"message {name} {{ option (symbolon.v1.{role}) = {{owner: "{owner}"{response}}}; {fields} }}"#
                );
                members += &format!("{name} {kind} = {number};");
            }
            text += &envelope(role, members);
        }
        let replies =
            (10..).zip(self.kinds(&["query", "command"])).map(|(number, kind)| format!("Thing {kind} = {number};"));
        text + &envelope("reply", "symbolon.v1.RequestError error = 2;".to_owned() + &String::from_iter(replies))
    }
}
