/// It replaces the C allocator too, which librdkafka calls several times for each record.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    segmentry::cli::main()
}
