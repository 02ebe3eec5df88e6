fn main() -> std::process::ExitCode {
    permitctl::cli::main()
}
