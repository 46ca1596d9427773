# ETTh1: 7 hourly series, split into 12, 4 and 4 months of 30 days.
_base_ = ['../../_base_/forecasting.py']

data_root = 'data/ett'
lookback = 600
linked = dict(lookback=lookback)
model = dict(lookback=lookback, period=24, context=24, patch_size=6)
train_dataloader = val_dataloader = test_dataloader = dict(
    dataset=dict(data_root=data_root, lookback=lookback, data_file='ETTh1.csv', split_sizes=(8640, 2880, 2880))
)
