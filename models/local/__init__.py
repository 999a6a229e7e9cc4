"""Models that run on this machine: which there are, their files, and the engines that serve them."""
