// Reading the table of placed pairs, whose columns `PairColumn` in forces/ops/__init__.py names.
#pragma python from fhdgpu.forces.ops import PairColumn

// The roles of the two objects of a pair. A relation says where the argument lies as seen from the referent.
constexpr int ARGUMENT = 0;
constexpr int REFERENT = 1;

// Two objects of a batch, and where their bounding boxes lie in the joint box, a rectangle around both.
// An `axis` is 0 for rows (y, downward) and 1 for columns (x).
struct PlacedPair {
    const i64* columns;

    DEVICE_INLINE PlacedPair(const i64* pairs, i64 pair_index)
        : columns(pairs + PairColumn::COUNT * pair_index) {}

    // Return the index in the batch of the object that has this role.
    DEVICE_INLINE i64 object(int role) const {
        return columns[PairColumn::ARGUMENT + role];
    }

    // Return where an object's bounding box starts along an axis of the joint box.
    DEVICE_INLINE i64 corner(int role, int axis) const {
        return columns[PairColumn::ARGUMENT_TOP + 2 * role + axis];
    }
    DEVICE_INLINE i64 top(int role) const {
        return corner(role, 0);
    }
    DEVICE_INLINE i64 left(int role) const {
        return corner(role, 1);
    }

    // Return the size of the joint box along an axis.
    DEVICE_INLINE i64 joint_size(int axis) const {
        return columns[PairColumn::HEIGHT + axis];
    }
};
