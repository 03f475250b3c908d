//! `duemq`: the command line, which is all in `duemq-cli`.

fn main() -> std::process::ExitCode {
    duemq_cli::main()
}
