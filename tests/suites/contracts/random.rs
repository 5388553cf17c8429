//! Seeded dynamic messages of any type: valid, or with exactly one broken rule.

use std::sync::LazyLock;

use fastrand::Rng;
use prost_reflect::{Cardinality, DescriptorPool, DynamicMessage, FieldDescriptor, Kind, MessageDescriptor, Value};
use symbolon_wire::Problem;

const SAFE: i64 = (1 << 53) - 1;

pub(crate) fn descriptor(name: &str) -> MessageDescriptor {
    static POOL: LazyLock<DescriptorPool> = LazyLock::new(|| {
        let roots = ["owners/contracts", "../contracts", "../generator/proto"]
            .map(|root| format!("{}/{root}", env!("CARGO_MANIFEST_DIR")));
        let files = ["specimen/v1/specimen.proto", "specimen/v1/legacy.proto", "practice/v1/envelopes.proto"];
        protox::Compiler::new(roots).unwrap().open_files(files).unwrap().descriptor_pool()
    });
    POOL.get_message_by_name(name).unwrap()
}

pub(crate) struct Maker {
    rng: Rng,
    may_break: bool,
    /// The path and the rule that were broken.
    pub(crate) broken: Option<(String, Problem)>,
}

fn flag(options: &DynamicMessage, name: &str) -> bool {
    options.extensions().any(|(extension, _)| extension.name() == name)
}

impl Maker {
    pub(crate) fn new(seed: u64, may_break: bool) -> Self {
        Self { rng: Rng::with_seed(seed), may_break, broken: None }
    }

    fn breaks(&mut self, path: &str, problem: Problem) -> bool {
        let now = self.may_break && self.broken.is_none() && self.rng.u8(..8) == 0;
        if now {
            self.broken = Some((path.trim_start_matches('.').to_owned(), problem));
        }
        now
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    pub(crate) fn message(&mut self, descriptor: &MessageDescriptor, path: &str) -> DynamicMessage {
        let mut message = DynamicMessage::new(descriptor.clone());
        if let Some(name) = descriptor.full_name().strip_prefix("google.protobuf.")
            && self.fill_well_known(name, &mut message, path)
        {
            return message;
        }
        let is_shallow = path.matches('.').count() < 4;
        // A wrapper's or a list's one field is no step of a path.
        let is_plain = descriptor.package_name() == "google.protobuf";
        let step = |name: &str| if is_plain { path.to_owned() } else { format!("{path}.{name}") };
        for field in
            descriptor.fields().filter(|field| field.containing_oneof().is_none_or(|oneof| oneof.is_synthetic()))
        {
            let required = field.cardinality() == Cardinality::Required || flag(&field.options(), "required");
            if if required {
                !self.breaks(&step(field.name()), Problem::Missing)
            } else {
                is_shallow && self.rng.u8(..3) > 0
            } {
                message.set_field(&field, self.field(&field, &step(field.name())));
            }
        }
        for oneof in descriptor.oneofs().filter(|oneof| !oneof.is_synthetic()) {
            let required = flag(&oneof.options(), "one_required");
            if is_plain
                || if required {
                    !self.breaks(&step(oneof.name()), Problem::Missing)
                } else {
                    is_shallow && self.rng.bool()
                }
            {
                let member = self.pick(&oneof.fields().collect::<Vec<_>>());
                message.set_field(&member, self.single(&member, &step(member.name())));
            }
        }
        message
    }

    fn fill_well_known(&mut self, name: &str, message: &mut DynamicMessage, path: &str) -> bool {
        let nanos = self.pick(&[0, 1, 20_000, 500_000_000, 999_999_999]);
        let (seconds, nanos) = match name {
            "Timestamp" if self.breaks(path, Problem::InvalidTimestamp) => {
                self.pick(&[(253_402_300_800, 0), (-62_135_596_801, 0), (0, -1), (59, 1_000_000_000)])
            }
            "Timestamp" => (self.pick(&[-62_135_596_800, -1, 0, 1_800_000_000, 253_402_300_799]), nanos),
            "Duration" if self.breaks(path, Problem::InvalidDuration) => {
                self.pick(&[(315_576_000_001, 0), (i64::MIN, 0), (1, -1), (0, 1_000_000_000)])
            }
            "Duration" => self.pick(&[(0, nanos), (0, -nanos), (1000, nanos), (-315_576_000_000, -nanos)]),
            "FieldMask" => {
                let paths = ["user.display_name", "photo"][..self.rng.usize(..3)]
                    .iter()
                    .map(|path| Value::String((*path).to_owned()));
                message.set_field_by_name("paths", Value::List(paths.collect()));
                return true;
            }
            "Value" if path.len() > 30 || self.rng.u8(..3) == 0 => {
                let number =
                    if self.breaks(path, Problem::NotFinite) { f64::NAN } else { self.pick(&[0.0, -3.0, 0.25, 1e300]) };
                message.set_field_by_name("number_value", Value::F64(number));
                return true;
            }
            _ => return false,
        };
        message.set_field_by_name("seconds", Value::I64(seconds));
        message.set_field_by_name("nanos", Value::I32(nanos));
        true
    }

    fn field(&mut self, field: &FieldDescriptor, path: &str) -> Value {
        match field.kind() {
            Kind::Message(entry) if field.is_map() => {
                let path = format!("{path}[*]");
                let mut map = std::collections::HashMap::new();
                for _ in 0..self.rng.usize(..3) {
                    let key = self.single(&entry.map_entry_key_field(), &path).into_map_key().unwrap();
                    map.entry(key).or_insert_with(|| self.single(&entry.map_entry_value_field(), &path));
                }
                Value::Map(map)
            }
            _ if field.is_list() => Value::List(
                (0..self.rng.usize(..3)).map(|index| self.single(field, &format!("{path}[{index}]"))).collect(),
            ),
            _ => self.single(field, path),
        }
    }

    fn single(&mut self, field: &FieldDescriptor, path: &str) -> Value {
        // A `Value` cannot hold an infinity, and prost-reflect writes a wrapper's as `null`.
        let is_finite = field.parent_message().package_name() == "google.protobuf";
        match field.kind() {
            Kind::Double if is_finite => Value::F64(1.5),
            Kind::Float if is_finite => Value::F32(-0.1),
            Kind::Double => Value::F64(self.pick(&[0.0, -0.1, 1e-300, f64::MAX, f64::INFINITY, f64::NEG_INFINITY])),
            Kind::Float => Value::F32(self.pick(&[0.0, 0.1, -16_777_216.0, f32::INFINITY])),
            Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => Value::I32(self.pick(&[0, -1, 300, i32::MIN, i32::MAX])),
            Kind::Uint32 | Kind::Fixed32 => Value::U32(self.pick(&[0, 1, 300, u32::MAX])),
            Kind::Uint64 if field.name() == "wide" => Value::U64(self.rng.u64(..)),
            Kind::Uint64 | Kind::Fixed64 if self.breaks(path, Problem::UnsafeInteger) => {
                Value::U64(self.pick(&[1 << 53, u64::MAX]))
            }
            Kind::Uint64 | Kind::Fixed64 => Value::U64(self.pick(&[0, 7, SAFE.unsigned_abs()])),
            Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 if self.breaks(path, Problem::UnsafeInteger) => {
                Value::I64(self.pick(&[SAFE + 1, -SAFE - 1, i64::MIN]))
            }
            Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => Value::I64(self.pick(&[0, -7, SAFE, -SAFE])),
            Kind::Bool => Value::Bool(self.rng.bool()),
            Kind::String => Value::String(self.pick(&["", "plain", "\"é\0\n😀"]).to_owned()),
            Kind::Bytes => Value::Bytes((0..self.rng.usize(..6)).map(|_| self.rng.u8(..)).collect()),
            Kind::Enum(declared) if declared.name() == "NullValue" => Value::EnumNumber(0),
            Kind::Enum(declared) => Value::EnumNumber(
                self.pick(&declared.values().map(|value| value.number()).chain([99]).collect::<Vec<_>>()),
            ),
            Kind::Message(message) => Value::Message(self.message(&message, path)),
        }
    }
}
