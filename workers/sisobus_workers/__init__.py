"""RQ jobs and their adapters to the outside world."""
