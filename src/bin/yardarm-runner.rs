fn main() -> anyhow::Result<()> {
    yardarm::runner::main()
}
