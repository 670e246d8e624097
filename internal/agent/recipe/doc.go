// Package recipe reads recipes, the reusable definitions of an agent, and turns a recipe and its values into a
// resolve.Spec.
//
// [Library.Load] finds a recipe and follows its delegations, [Recipe.Overlay] lets a team file add to it, and
// [Recipe.Spec] fills its placeholders in.
package recipe
