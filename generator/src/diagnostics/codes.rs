//! The one table of codes. It feeds diagnostics, `symbolon explain` and `docs/diagnostics.md`.

use super::Severity;

macro_rules! codes {
    ($($name:ident $id:literal $severity:ident $meaning:literal $remedy:literal;)+) => {
        /// A diagnostic's stable code.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Code {
            $(#[doc = $meaning] $name,)+
        }

        impl Code {
            /// Every code.
            pub const ALL: &[Self] = &[$(Self::$name),+];

            fn row(self) -> (&'static str, Severity, &'static str, &'static str) {
                match self {
                    $(Self::$name => ($id, Severity::$severity, $meaning, $remedy),)+
                }
            }
        }
    };
}

codes! {
    Usage "usage" Error
        "The command line is not one that the program accepts."
        "See `symbolon --help`.";
    UnreadableFile "unreadable-file" Error
        "An input file or folder is missing or cannot be read."
        "Check its name and its permissions.";
    FileTooLarge "file-too-large" Error
        "A contract or configuration file is larger than 16 MiB."
        "Split it.";
    NotUtf8 "not-utf8" Error
        "A file is not UTF-8. A byte-order mark and CRLF line ends are fine."
        "Save it as UTF-8.";
    TooDeep "too-deep" Error
        "Brackets or a dotted name are nested more than 64 deep, or message declarations more than 31."
        "Flatten it.";
    JsonSyntax "json-syntax" Error
        "A configuration file is not JSON."
        "Write strict JSON: double quotes, no comments, no trailing commas.";
    UnknownKey "unknown-key" Error
        "A configuration file has a key that means nothing there."
        "Remove it.";
    MissingKey "missing-key" Error
        "A configuration file lacks a key that has no default."
        "Add it.";
    Duplicate "duplicate" Error
        "A key, or a name in a list, is written twice."
        "Merge the two.";
    InvalidValue "invalid-value" Error
        "A configuration value has the wrong type, or is out of range."
        "`generated/schema/` describes every value.";
    InvalidName "invalid-name" Error
        "A name is not of the allowed form, or is reserved."
        "Use lower-case letters, digits and underscores, beginning with a letter.";
    Wildcard "wildcard" Error
        "A grant uses a wildcard. Authority is always explicit."
        "List each name.";
    NameTooLong "name-too-long" Error
        "A derived name is longer than the 255 bytes of RabbitMQ or of a file's name, or PostgreSQL's 63."
        "Shorten the names that it is made of.";
    TooManyGrants "too-many-grants" Error
        "One context's permission pattern is larger than RabbitMQ can compile."
        "Grant it fewer kinds, or split it into two contexts.";
    NoMatchingFiles "no-matching-files" Error
        "An entry of an owner's `files` matches no `.proto` file."
        "Write an import path or a glob, relative to an `include` root, with forward slashes.";
    FileClaimedTwice "file-claimed-twice" Error
        "Two owners list the same file."
        "Give it to one owner, or to none, which makes it shared.";
    ProtoSyntax "proto-syntax" Error
        "A contract is not valid Protobuf."
        "Correct the syntax at the marked place.";
    Editions "editions" Error
        "A contract uses Protobuf editions, which are not supported."
        "Write `syntax = \"proto3\";` or `syntax = \"proto2\";`.";
    Group "group" Error
        "A generated message has a proto2 group, which is not supported."
        "Declare a message, and a field of that type.";
    ImportNotFound "import-not-found" Error
        "An imported file is under no `include` root."
        "Correct the path, or add its root to `include` in catalogue.json.";
    ImportCycle "import-cycle" Error
        "Files import each other."
        "Move what both need into a third file.";
    UnknownType "unknown-type" Error
        "A name resolves to no message or enum that its file can see."
        "Correct the name, or import the file that declares it.";
    InvalidOption "invalid-option" Error
        "An option, or a field in its value, does not exist or has the wrong type."
        "Compare it with the option's declaration, and import the file that declares it.";
    InvalidContract "invalid-contract" Error
        "A contract breaks one of Protobuf's own rules, such as by using a number twice."
        "Give each name and number one use, outside the reserved ones.";
    ReservedName "reserved-name" Error
        "A field or enum value uses a name that is reserved."
        "Choose another name. The reservation protects readers of the old one.";
    EnumNameClash "enum-name-clash" Error
        "Two values of an enum are the same but for the enum's prefix and case."
        "Rename one, or give both the same number with `allow_alias`.";
    RequiredWithoutPresence "required-without-presence" Error
        "`required` is on a field whose absence cannot be seen."
        "Add `optional` before its type.";
    CrateCycle "crate-cycle" Error
        "Two generated crates would depend on each other."
        "Move the types that both need into a file that no owner lists and that uses no owner's types.";
    ConflictingRoles "conflicting-roles" Error
        "A message has more than one of the `query`, `command`, `event` and `envelope` options."
        "Keep one, and declare another message for the other.";
    UnknownOwner "unknown-owner" Error
        "An owner is not in catalogue.json."
        "Correct the name, or add it under `owners` in catalogue.json.";
    WrongOwner "wrong-owner" Error
        "A request, event or envelope is not in one of its owner's files."
        "Move it, or list its file in that owner's `files`.";
    MissingResponse "missing-response" Error
        "A request that is not private names no response."
        "Add `response: \"...\"`. `google.protobuf.Empty` will do where there is nothing to say.";
    PrivateWithAnswer "private-with-answer" Error
        "A private command names a response or a rejection, though nobody waits for one."
        "Remove it, or make the command public.";
    InvalidVisibility "invalid-visibility" Error
        "A query is `PRIVATE`, or an event is `GATEWAY`."
        "Remove `visibility`. broker.json says who may use it.";
    EnvelopeShape "envelope-shape" Error
        "An envelope is not `metadata = 1` and `oneof payload`, with `error = 2` in a reply."
        "Keep only the metadata, the payload and reservations.";
    EnvelopeAsValue "envelope-as-value" Error
        "An envelope is used as a field's type or as a response. Models have no envelopes."
        "Use the message inside it.";
    DuplicateEnvelope "duplicate-envelope" Error
        "An owner has two envelopes for one role."
        "Merge them. One envelope may hold messages of several packages.";
    MissingEnvelope "missing-envelope" Error
        "An owner declares a request or an event, but has no envelope for it or for its reply."
        "Add the envelope.";
    MissingMember "missing-member" Error
        "A request, response or event is not a member of its owner's envelope."
        "Add the member.";
    UndeclaredMember "undeclared-member" Error
        "An envelope's member matches no declaration of its owner and role."
        "Declare it, or remove the member and reserve its name and number.";
    DuplicateKind "duplicate-kind" Error
        "An owner uses one kind twice, or gives one message two kinds."
        "Give each message exactly one member, under a name of its own.";
    WrongResponse "wrong-response" Error
        "A reply's member is not of the type that its request declares."
        "Make the two agree.";
    UnknownContext "unknown-context" Error
        "The gateway is no owner, consumer or context of catalogue.json."
        "Correct the name, or add it under `contexts` in catalogue.json.";
    MissingCallers "missing-callers" Error
        "An owner offers requests, and broker.json does not say who may send them."
        "Add `callers` under the owner. `{}` says nobody yet.";
    UnknownKind "unknown-kind" Error
        "A grant names no member of the owner's envelopes."
        "Use the member's field name.";
    WrongRole "wrong-role" Error
        "A caller is granted an event, or a subscriber a request."
        "Queries and commands go under `callers`, and events under `subscribers`.";
    NotAConsumer "not-a-consumer" Error
        "A caller or subscriber is neither the owner nor among its `consumers`."
        "Add it to the owner's `consumers` in catalogue.json.";
    GatewayOnly "gateway-only" Error
        "A context other than the gateway has `allow_actor` or a `GATEWAY` kind."
        "Remove it. Only the context named as `gateway` authenticates people.";
    PrivateKind "private-kind" Error
        "A `PRIVATE` kind is granted to a context other than its owner."
        "Remove the grant, or offer a public kind.";
    NeedsMessaging "needs-messaging" Error
        "A context with `\"messaging\": \"none\"` has an envelope, a grant or a subscription."
        "Remove `\"messaging\": \"none\"`, or what needs the broker.";
    NeedsPersistence "needs-persistence" Error
        "A context with `\"persistence\": \"none\"` has a command, an event or a subscription of its own."
        "Remove `\"persistence\": \"none\"`: receipts and the outbox need a database.";
    UnheardEvent "unheard-event" Warning
        "No deployed context subscribes to an event, so it would wait in the outbox for ever."
        "Add a subscriber in broker.json before any handler records it.";
    MisspeltContext "misspelt-context" Warning
        "A deployed context takes no part in anything, and its name is close to one that is not deployed."
        "Correct the name under `contexts`.";
    ForeignFile "foreign-file" Warning
        "`generated/` holds a file that the generator did not write. It is never deleted."
        "Move it out of `generated/`.";
    CannotWrite "cannot-write" Error
        "An output cannot be written: a symbolic link or something else is in its way, or the system refuses."
        "Move what is in the way. The generator never writes through a link.";
    MoreProblems "more-problems" Note
        "Only the first 500 problems are reported."
        "Mend those, and run again.";
}

impl Code {
    /// As reports show it.
    pub fn id(self) -> &'static str {
        self.row().0
    }

    /// Whether it stops generation.
    pub fn severity(self) -> Severity {
        self.row().1
    }

    pub(crate) fn meaning(self) -> &'static str {
        self.row().2
    }

    pub(crate) fn remedy(self) -> &'static str {
        self.row().3
    }

    /// The whole table, as a Markdown page.
    pub(crate) fn reference() -> String {
        let head = "# Diagnostics\n\n`symbolon explain CODE` prints one row, and `symbolon explain` prints this page.\n\n\
                    | Code | Severity | Meaning | Remedy |\n|---|---|---|---|\n";
        let row = |code: &Self| {
            format!("| `{}` | {} | {} | {} |\n", code.id(), code.severity(), code.meaning(), code.remedy())
        };
        head.to_owned() + &Self::ALL.iter().map(row).collect::<String>()
    }
}
