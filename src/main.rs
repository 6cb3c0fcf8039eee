#[global_allocator]
static HEAP: host::heap::Accounted = host::heap::Accounted;

fn main() -> std::process::ExitCode {
    host::heap::tune();
    host::prepare_name_lookup();
    cli::main()
}
