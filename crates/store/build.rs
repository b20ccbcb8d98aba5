fn main() {
    // `sqlx::migrate!` embeds the folder, and cannot itself tell cargo about a new file in it.
    println!("cargo::rerun-if-changed=../../migrations");
}
