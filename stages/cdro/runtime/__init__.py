"""Running as a program: start-up, threads, progress bars, and fingerprints of inputs and code."""
