fn main() -> std::process::ExitCode {
    segmentry::cli::main()
}
