# Weather: 21 series at 10 minutes, split 70/10/20.
# Not run on its data: the settings are carried over from ETTh2.
_base_ = ['../../_base_/forecasting.py']

data_root = 'data/weather'
lookback = 720
linked = dict(lookback=lookback)
model = dict(lookback=lookback, period=144, context=288, patch_size=24)
# The field's protocol counts rows and does not look at their times.
train_dataloader = val_dataloader = test_dataloader = dict(
    dataset=dict(data_root=data_root, lookback=lookback, data_file='weather.csv', regular=False)
)
train_cfg = dict(max_iters=3000, val_interval=500)
