use cgscaler::kafka;

fn main() -> std::process::ExitCode {
    kafka::raise_descriptor_limit();
    if std::env::args_os().nth(1).is_some_and(|first| first == kafka::READER_ARGUMENT) {
        kafka::run_reader();
    }
    cgscaler::cli::main()
}
