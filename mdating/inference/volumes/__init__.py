"""Volume-level dates: grouping pages into volumes, segmenting volumes into units, and pooling page dates."""
