//! The one table of codes. It feeds diagnostics, `symbolon explain` and `docs/diagnostics.md`.

use super::Severity;

/// What a code says, and which command gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// The input is invalid.
    Error,
    /// Probably a mistake.
    Warning,
    /// About the report itself.
    Note,
    /// From `compat`: a change that breaks somebody.
    Breaking,
    /// From `compat`: any other change.
    Change,
    /// From `arch`: a boundary that is crossed.
    Boundary,
}

macro_rules! codes {
    ($($name:ident $id:literal $severity:ident $meaning:literal $remedy:literal;)+) => {
        /// A diagnostic's stable code.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Code {
            $(#[doc = $meaning] $name,)+
        }

        impl Code {
            /// Every code.
            pub const ALL: &[Self] = &[$(Self::$name),+];

            fn row(self) -> (&'static str, Class, &'static str, &'static str) {
                match self {
                    $(Self::$name => ($id, Class::$severity, $meaning, $remedy),)+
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
        "A message has more than one of the `query`, `command`, `event`, `view` and `envelope` options."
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
        "A kind is granted under the wrong key."
        "Queries and commands go under `callers`, events under `subscribers`, and views under `readers`.";
    NotAConsumer "not-a-consumer" Error
        "A caller or subscriber is neither the owner nor among its `consumers`."
        "Add it to the owner's `consumers` in catalogue.json.";
    GatewayOnly "gateway-only" Error
        "A context other than the gateway has `allow_actor` or a `GATEWAY` kind."
        "Remove it. Only the context named as `gateway` authenticates people.";
    EventsBeyondScope "events-beyond-scope" Error
        "A context subscribes to an owner whose view it may read only with a `prefix:` scope."
        "Events are not filtered by id. Remove the subscription, or allow them all with `\"scope\": \"all\"` in its grant.";
    PrivateKind "private-kind" Error
        "A `PRIVATE` kind is granted to a context other than its owner."
        "Remove the grant, or offer a public kind.";
    NeedsMessaging "needs-messaging" Error
        "A context with `\"messaging\": \"none\"` has an envelope, a grant or a subscription."
        "Remove `\"messaging\": \"none\"`, or what needs the broker.";
    NeedsPersistence "needs-persistence" Error
        "A context with `\"persistence\": \"none\"` has a command, an event or a subscription of its own."
        "Remove `\"persistence\": \"none\"`: receipts and the outbox need a database.";
NeedsRust "needs-rust" Error
        "A context in Python or Go owns contracts, has a database, reads a view or serves generated routes."
        "Leave that to a context in Rust. Other languages send requests and handle events at least once.";
    InvalidRoute "invalid-route" Error
        "A route's method, path, parameters or options do not fit its request."
        "Write `METHOD /path/{parameter}`. A query takes GET or POST, and a command POST, PUT, PATCH or DELETE.";
    RouteNotGranted "route-not-granted" Error
        "A route's kind is not granted to a deployed gateway."
        "Grant it to the context that broker.json names as `gateway`, and list both under `contexts`.";
    RouteCollision "route-collision" Error
        "Two routes would answer one request, or spell one path's parameters in two ways."
        "Change a path or a method.";
    UnknownField "unknown-field" Error
        "A route names no field of its message, or one of the wrong sort."
        "Use the field's name in the contract.";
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
    UnusableBaseline "unusable-baseline" Error
        "`--against` names no project folder and no commit that git has, or that state cannot be read."
        "Name a folder that holds catalogue.json, or a commit. In a shallow clone, fetch it first.";
    EmptyBaseline "empty-baseline" Warning
        "The commit has no catalogue.json in this folder, so there is nothing to break."
        "If the project has moved, compare with a folder that holds its earlier state.";
    UnusedAcceptance "unused-acceptance" Warning
        "A new entry of compat.json names no finding."
        "Correct it, or remove it.";
    UnreadableService "unreadable-service" Error
        "Cargo cannot read a context's manifest, or one of its Rust files does not parse."
        "Mend what `cargo check` reports.";
    MissingService "missing-service" Warning
        "A Rust context has no package in its folder, so `arch` checks nothing for it."
        "Create it, or set the context's `path` in catalogue.json.";
    SystemRenamed "system-renamed" Breaking
        "The system's name changed, and with it the default virtual host and databases."
        "Keep the name, or set SYMBOLON_DEPLOYMENT to the old one everywhere.";
    OwnerUndeployed "owner-undeployed" Breaking
        "An owner has left `contexts`, and so the broker plan, while the baseline lets others call it."
        "Remove its grants first, and the context in a later change.";
    OwnerChanged "owner-changed" Breaking
        "A request or an event moved to another owner."
        "Add a new kind to the new owner, move its users, and retire the old one.";
    RoleChanged "role-changed" Breaking
        "A kind changed between query, command and event."
        "Add a new kind, and retire the old one.";
    KindRenamed "kind-renamed" Breaking
        "A kind has another name, and so another routing key."
        "Keep the name, or add a new kind and retire the old one.";
    KindRenumbered "kind-renumbered" Breaking
        "A kind, or its reply, has another field number."
        "Restore the number.";
    KindRemoved "kind-removed" Breaking
        "A kind is gone while the baseline still grants it. An owner always holds its private commands."
        "Remove its grants first, and the kind in a later change.";
    KindNotReserved "kind-not-reserved" Breaking
        "A retired kind's name or number is free to be used again."
        "Reserve both in each envelope that held it.";
    MessageChanged "message-changed" Breaking
        "A kind carries another message."
        "Keep the message, or add a new kind.";
    ResponseChanged "response-changed" Breaking
        "A request declares another response."
        "Add fields to the old response, or add a new kind.";
    RejectionChanged "rejection-changed" Breaking
        "A request's rejection enum was replaced or removed."
        "Keep the enum, and add values to it.";
    VisibilityChanged "visibility-changed" Breaking
        "A kind has another visibility, which receivers compare with their own."
        "Add a new kind, and retire the old one.";
    RouteChanged "route-changed" Breaking
        "A route is gone, sends another request, accepts less, or no longer exposes a field."
        "Add a new route, and remove the old one when no browser uses it.";
    StreamsChanged "streams-changed" Breaking
        "A view has other streams, so its consumers would drop items, or meet ones that they cannot keep."
        "Add a new view.";
    PackageChanged "package-changed" Breaking
        "A file declares another package, which renames its types."
        "Keep the package, and put new types in a new file.";
    FieldRemoved "field-removed" Breaking
        "A field is gone, and its name and number are not both reserved."
        "Reserve both.";
    FieldRenamed "field-renamed" Breaking
        "A field has another name, or another name in JSON."
        "Restore it. Browsers, and stored documents, know it by name.";
    FieldRenumbered "field-renumbered" Breaking
        "A field has another number."
        "Restore the number.";
    FieldTypeChanged "field-type-changed" Breaking
        "A field has another type."
        "Add a new field, and reserve the old one when nobody uses it.";
    IntegerNarrowed "integer-narrowed" Breaking
        "One side of an integer field accepts fewer values than the other may send."
        "Add a new field.";
    CardinalityChanged "cardinality-changed" Breaking
        "A field changed between a single value, a list and a map."
        "Add a new field.";
    OneofChanged "oneof-changed" Breaking
        "A field moved into, out of or between oneofs."
        "Add a new field.";
    DefaultChanged "default-changed" Breaking
        "A proto2 field has another default."
        "Restore it.";
    PresenceLost "presence-lost" Breaking
        "A field is no longer `optional`, so an absent value looks like zero."
        "Restore `optional`.";
    RequiredAdded "required-added" Breaking
        "A field or oneof is newly required where earlier senders, or stored messages, may lack it."
        "Add it without `required`, and require it once every sender sets it and the queues have drained.";
    RequiredRemoved "required-removed" Breaking
        "Earlier readers require a value that may now be missing, or be a member that they do not know."
        "Relax every reader first, while senders still set it.";
    EnumValueRemoved "enum-value-removed" Breaking
        "An enum's value is gone, and its name and number are not both reserved."
        "Reserve both.";
    EnumValueRenamed "enum-value-renamed" Breaking
        "An enum's number has lost a name, which JSON and rejections use."
        "Keep the old name, with `allow_alias` if need be.";
    ReservationRemoved "reservation-removed" Breaking
        "A reserved name or number is free again, or in use."
        "Restore the reservation.";
    AcceptedBreak "accepted-break" Change
        "A breaking change that compat.json accepts."
        "Check its reason.";
    AuthorityGained "authority-gained" Change
        "A context may do more than before."
        "Check that it should.";
    AuthorityLost "authority-lost" Change
        "A context may do less than before."
        "Deploy that context before the owner and the broker plan.";
    SafeChange "safe-change" Change
        "A change that breaks nobody."
        "Nothing.";
    DomainBoundary "domain-boundary" Boundary
        "`domain` uses a contract, the runtime, an adaptor or a driver."
        "Give the domain its own types, and translate in `application`.";
    ApplicationBoundary "application-boundary" Boundary
        "`application` uses wire types, a messaging crate, the runtime, an adaptor or a driver."
        "Declare a port, implement it in `adaptors`, and join the two in the composition root.";
    AdaptorBoundary "adaptor-boundary" Boundary
        "A messaging adaptor uses a database driver, or a persistence adaptor a broker or HTTP driver."
        "Move that code to an adaptor of its own.";
    ForeignContext "foreign-context" Boundary
        "A context uses another context's code, or the contracts of an owner that it does not consume."
        "Go through that owner's contracts, as one of its `consumers`.";
    StrayRegistration "stray-registration" Boundary
        "A handler is registered outside the composition root."
        "Register it in `lib.rs`, `main.rs` or a module named `composition`.";
    HandWrittenRegistration "hand-written-registration" Boundary
        "A registration, a manifest or a kind's identifier is written by hand."
        "Use the generated one.";
    CopiedShape "copied-shape" Boundary
        "A type repeats a contract's message or enum, or is a Protobuf message written by hand."
        "Use the generated model, or an alias of it.";
    NestedHandler "nested-handler" Boundary
        "A handler holds or calls another handler, or a command handler holds a port that sends commands."
        "Share a domain function, or stage a command.";
    TransactionCallback "transaction-callback" Boundary
        "Code outside persistence runs a closure inside a transaction."
        "Stage changes on the `Repository`. Check other rows in a table's `save`.";
    StrayRepository "stray-repository" Boundary
        "A `Repository` is made, kept or used outside a command handler."
        "Read through a `Reader`, and send a command to change an aggregate.";
}

impl Code {
    /// As reports show it.
    pub fn id(self) -> &'static str {
        self.row().0
    }

    /// What it says, and which command gives it.
    pub fn class(self) -> Class {
        self.row().1
    }

    /// Whether it fails its command.
    pub fn severity(self) -> Severity {
        match self.class() {
            Class::Error | Class::Breaking | Class::Boundary => Severity::Error,
            Class::Warning => Severity::Warning,
            Class::Note | Class::Change => Severity::Note,
        }
    }

    pub(crate) fn meaning(self) -> &'static str {
        self.row().2
    }

    pub(crate) fn remedy(self) -> &'static str {
        self.row().3
    }

    /// The whole table, as a Markdown page.
    pub(crate) fn reference() -> String {
        let mut page =
            "# Diagnostics\n\n`symbolon explain CODE` prints one row, and `symbolon explain` prints this page.\n"
                .to_owned();
        for (title, classes) in [
            ("Input", &[Class::Error, Class::Warning, Class::Note][..]),
            ("compat", &[Class::Breaking, Class::Change]),
            ("arch", &[Class::Boundary]),
        ] {
            page += &format!("\n## {title}\n\n| Code | Severity | Meaning | Remedy |\n|---|---|---|---|\n");
            for code in Self::ALL.iter().filter(|code| classes.contains(&code.class())) {
                page +=
                    &format!("| `{}` | {} | {} | {} |\n", code.id(), code.severity(), code.meaning(), code.remedy());
            }
        }
        page
    }
}
