fn main() -> std::process::ExitCode {
    yardarm::cli::main()
}
