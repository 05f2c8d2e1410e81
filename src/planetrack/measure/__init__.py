"""Numbers from pixels, and no decisions: features, patches, flow, edges and blur."""
