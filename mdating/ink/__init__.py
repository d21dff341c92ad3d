"""Page preprocessing: layout analysis, rectification, binarization and augmentation by elastic morphing."""
