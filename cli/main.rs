//! The `stepclock` binary.

fn main() -> std::process::ExitCode {
    stepclock_cli::main()
}
