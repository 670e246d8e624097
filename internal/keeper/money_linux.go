package keeper

import (
	"cmp"

	"github.com/belay/belay/internal/keeper/door"
	"github.com/belay/belay/internal/store/costs"
)

func (k *keeper) money() door.Money {
	return door.Money{
		Prices:     k.recipe.Prices,
		PricesFile: cmp.Or(k.recipe.Sources.Prices, "~/.config/belay/prices.toml"),
		Book:       costs.Of(k.dir.Agent().State()).Add,
	}
}
