"""Discovery methods: estimators that group rows without labels."""
