"""Our method that needs no old image. docs/anchor.md explains it."""
