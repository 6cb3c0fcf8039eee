#[global_allocator]
static HEAP: host::heap::Accounted = host::heap::Accounted;

fn main() -> std::process::ExitCode {
    host::heap::tune();
    cli::main()
}
