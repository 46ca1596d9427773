# ETTm1: 7 series at 15 minutes, split into 12, 4 and 4 months of 30 days.
# Not run on its data: the settings are carried over from ETTh2.
_base_ = ['../../_base_/forecasting.py']

data_root = 'data/ett'
lookback = 672
linked = dict(lookback=lookback)
model = dict(lookback=lookback, period=96, context=336, patch_size=24)
train_dataloader = val_dataloader = test_dataloader = dict(
    dataset=dict(data_root=data_root, lookback=lookback, data_file='ETTm1.csv', split_sizes=(34560, 11520, 11520))
)
