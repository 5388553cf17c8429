//! Plain forms of Protobuf's well-known types.

/// `google.protobuf.Timestamp`. Codecs accept the years 1 to 9999.
pub type Timestamp = chrono::DateTime<chrono::Utc>;

/// `google.protobuf.Duration`. It may be negative; codecs accept about 10,000 years either way.
pub type Duration = chrono::TimeDelta;

/// `google.protobuf.Value`.
pub type Value = serde_json::Value;

/// `google.protobuf.Struct`.
pub type Struct = serde_json::Map<String, Value>;

/// `google.protobuf.Empty`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Empty {}

/// `google.protobuf.NullValue`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NullValue;

/// `google.protobuf.FieldMask`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FieldMask {
    /// Dotted paths of field names, as the contract spells them.
    pub paths: Vec<String>,
}

/// `google.protobuf.Any`. A model cannot know the packed type, so its JSON form is
/// `{"@type": …, "value": <base64>}`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Any {
    /// Names the packed message's type.
    pub type_url: String,
    /// The packed message's bytes.
    pub value: Vec<u8>,
}
