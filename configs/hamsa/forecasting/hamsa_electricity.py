# Electricity: 321 hourly series with a weekly cycle, split 70/10/20.
# Not run on its data: the settings are carried over from ETTh2.
_base_ = ['../../_base_/forecasting.py']

data_root = 'data/electricity'
lookback = 672
linked = dict(lookback=lookback)
model = dict(lookback=lookback, period=168, symmetric=False)
# A window brings all its series along, so a few fill a batch.
train_dataloader = dict(batch_size=8, dataset=dict(data_root=data_root, lookback=lookback, data_file='electricity.csv'))
val_dataloader = test_dataloader = train_dataloader
train_cfg = dict(max_iters=3000, val_interval=500)
