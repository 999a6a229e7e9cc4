"""Running units and keeping them: scheduler, store, resume, replay and fork."""
