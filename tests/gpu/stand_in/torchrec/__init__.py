"""As little of TorchRec as slotfeed's batches are made of."""
