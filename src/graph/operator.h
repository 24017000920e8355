// Holds any operator. An operator is a plain struct of attributes with
//
//   static constexpr std::string_view name;
//   Types infer(const Values& inputs) const;        which is also its only validation,
//
// and one of
//
//   void reference(Inputs, Outputs) const;          never called when all outputs are empty,
//   Values decompose(const Values& inputs) const;   the same in other operators.
//
// Only `Scan`, which the runtime runs itself, has neither.
//
// An optional input is a null value, not a shorter list. `static constexpr bool folds = false`
// keeps a node in the graph though its inputs are constant.
//
// Attributes may be open extents. `reference` always gets them as numbers. An operator that shape
// arithmetic uses also has
//
//   std::optional<Extents> fold_extents(const Values& inputs) const;
//
// which gives the elements of a short result where some inputs are an `ExtentList`.
#pragma once

#include "base/shape_family.h"
#include "graph/array.h"
#include "graph/attributes.h"
#include "graph/value.h"

namespace fuselet {

class Operator {
 public:
  struct Interface {
    virtual ~Interface() = default;
    [[nodiscard]] virtual std::string_view name() const = 0;
    [[nodiscard]] virtual std::string attributes() const = 0;
    virtual void digest(Digest& digest) const = 0;
    [[nodiscard]] virtual bool folds() const = 0;
    [[nodiscard]] virtual bool is_composite() const = 0;
    [[nodiscard]] virtual Types infer(const Values& inputs) const = 0;
    virtual void reference(Inputs inputs, Outputs outputs) const = 0;
    [[nodiscard]] virtual Values decompose(const Values& inputs) const = 0;
    [[nodiscard]] virtual std::optional<Extents> fold_extents(const Values& inputs) const = 0;
    virtual void visit_extents(ExtentVisitor visit) const = 0;
    /// The caller owns the copy.
    [[nodiscard]] virtual Interface* clone() const = 0;

    /// Whether no attribute is an open extent.
    [[nodiscard]] bool is_fixed() const;
    /// Those among the attributes.
    [[nodiscard]] Extents extents() const;
  };

  template <class Op>
    requires requires { Op::name; }
  Operator(Op op)  // NOLINT(google-explicit-constructor)
      : Operator(new Holder<Op>(std::move(op))) {}

  const Interface* operator->() const { return held_.get(); }

  /// With numbers in place of all expressions. It may outlive their family.
  [[nodiscard]] Operator bound(const Binding& binding) const;

  /// The attributes if this is an `Op`, or else null.
  template <class Op>
  [[nodiscard]] const Op* as() const {
    return held_->name() == Op::name ? &static_cast<const Holder<Op>&>(*held_).op : nullptr;
  }

 private:
  /// Takes ownership. A smart pointer for each operator's type would take long to compile.
  explicit Operator(const Interface* held);

  template <class Op>
  struct Holder final : Interface {
    static constexpr bool composite = requires { &Op::decompose; };

    explicit Holder(Op held) : op(std::move(held)) {}
    [[nodiscard]] std::string_view name() const override { return Op::name; }
    [[nodiscard]] std::string attributes() const override { return print_attributes(op); }
    void digest(Digest& digest) const override { digest_attributes(op, digest.add(Op::name)); }
    [[nodiscard]] bool folds() const override {
      if constexpr (requires { Op::folds; }) return Op::folds;
      return true;
    }
    [[nodiscard]] bool is_composite() const override { return composite; }
    [[nodiscard]] Types infer(const Values& inputs) const override { return op.infer(inputs); }

    void reference([[maybe_unused]] Inputs inputs,
                   [[maybe_unused]] Outputs outputs) const override {
      if constexpr (requires { &Op::reference; }) op.reference(inputs, outputs);
    }

    [[nodiscard]] Values decompose([[maybe_unused]] const Values& inputs) const override {
      if constexpr (composite) return op.decompose(inputs);
      return {};
    }

    [[nodiscard]] std::optional<Extents> fold_extents(
        [[maybe_unused]] const Values& inputs) const override {
      if constexpr (requires { &Op::fold_extents; }) return op.fold_extents(inputs);
      return {};
    }
    void visit_extents(ExtentVisitor visit) const override { for_each_extent(op, visit); }
    [[nodiscard]] Interface* clone() const override { return new Holder(op); }

    Op op;
  };

  std::shared_ptr<const Interface> held_;
};

}  // namespace fuselet
