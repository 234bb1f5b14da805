// The groups of page/groups.py: the leaves of a binary tree, and then its joins from the weakest up.

class Group {
  constructor(description, index, earlier) {
    Object.assign(this, description, { index, parent: null });
    this.sides = description.sides.map((side) => earlier[side]);
    this.leaves = this.sides.length ? this.sides.flatMap((side) => side.leaves) : [index];
    for (const side of this.sides) side.parent = this;
  }

  // `start` is the place of its first leaf, from the top of the tree's drawing.
  holds(other) {
    return (
      this.start <= other.start &&
      other.start + other.leaves.length <= this.start + this.leaves.length
    );
  }

  // The smallest group that holds both.
  joinWith(other) {
    return this.holds(other) ? this : this.parent.joinWith(other);
  }
}

export function grownGroups({ groups: descriptions, cuts }) {
  const groups = [];
  for (const description of descriptions)
    groups.push(new Group(description, groups.length, groups));
  groups.at(-1).start = 0;
  for (const {
    start,
    sides: [first, second],
  } of groups.toReversed()) {
    if (first) [first.start, second.start] = [start, start + first.leaves.length];
  }
  for (const { ids } of cuts.toSorted((a, b) => a.own - b.own)) {
    for (const [index, id] of Object.entries(ids)) groups[index].id = id;
  }
  return groups;
}
