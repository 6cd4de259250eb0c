"""Live sources: the stores' APIs, Firebase's export and watched folders, polled by the monitor."""
