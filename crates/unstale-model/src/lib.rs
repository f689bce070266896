//! BERT inference on the CPU for unstale.
