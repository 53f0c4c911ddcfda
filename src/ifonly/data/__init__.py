"""Find, download and read the task's tables; the frozen splits; the bundled sample."""
