"""Running a turn: its order of reads and writes, the caches, and the jobs that need a model."""
