"""What every layer needs: errors, settings, safe writing, the cache, cores, and numbers as people type them."""
