//! The bounds on a stack. Each is far above real use, and is refused before its cost is paid.

const MIB: usize = 1 << 20;

/// The bytes of one file.
pub(super) const FILE_BYTES: usize = 64 * MIB;
/// The bytes of all of a stack's files.
pub(super) const TOTAL_FILE_BYTES: usize = 256 * MIB;
/// Templates, environment files and files read by `get_file`.
pub(super) const FILES: usize = 10_000;
/// Lists and maps inside each other, in a file and in a value.
pub(super) const DEPTH: usize = 64;
/// Templates inside each other.
pub(super) const NESTING: usize = 16;
/// What an item of a list or a map weighs, beside the bytes of its text.
pub(super) const ITEM_WEIGHT: usize = 32;
/// The weight that aliases add to a stack's files.
pub(super) const ALIAS_WEIGHT: usize = 128 * MIB;
/// The weight of all that is read and built to evaluate one resource or output.
pub(super) const VALUE_WEIGHT: usize = 64 * MIB;
/// The same, for all that is evaluated to check a stack.
pub(super) const TOTAL_VALUE_WEIGHT: usize = 1024 * MIB;
/// Resources, with those of nested templates and groups.
pub(super) const RESOURCES: usize = 250_000;
/// The bytes of a resource's name.
pub(super) const NAME_BYTES: usize = 255;
/// The subnets that one `Fn::Cidr` makes. This is CloudFormation's limit.
pub(super) const SUBNETS: u128 = 256;

/// The bytes of a compiled pattern.
pub(super) const PATTERN_BYTES: usize = 256 * MIB;

/// The steps back that matching a pattern may take.
pub(super) const BACKTRACKING: usize = 1_000_000;
/// The errors that are reported together, and the warnings.
pub(super) const PROBLEMS: usize = 100;

/// One of the sizes above, for a message.
pub(super) fn in_mib(bytes: usize) -> String {
    format!("{} MiB", bytes / MIB)
}

pub(super) fn too_deep() -> String {
    format!("templates are nested more than {NESTING} deep")
}
