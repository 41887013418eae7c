import { create } from "zustand";

const useStore = create<Record<string, boolean>>(() => ({}));

/** Kept outside the component, because a virtual list unmounts the rows that scroll away. */
export function useUnfolded(key: string) {
  const isUnfolded = useStore((unfolded) => unfolded[key] ?? false);
  return [isUnfolded, () => useStore.setState({ [key]: !isUnfolded })] as const;
}
