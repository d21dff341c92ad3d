"""Any pretrained image network of timm or of Hugging Face transformers, as a view."""
