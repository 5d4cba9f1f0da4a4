"""The papers' commands. Each checks its input, computes, and writes one artifact."""
