import type { ReactNode } from "react";

export function EmptyState({ title, children }: { title: string; children?: ReactNode }) {
  return (
    <div className="empty-state">
      <img src="/icon.svg" alt="" width={40} height={40} />
      <h2>{title}</h2>
      {children}
    </div>
  );
}
