namespace Shop;

public record Product(int Id, string Name, decimal Price);

public static class Catalog
{
    static readonly Product[] Products =
        [.. Enumerable.Range(0, 5000).Select(id => new Product(id, $"Product number {id}", 1 + id % 90))];

    public static Product Find(int id) => Products[(uint)id % Products.Length];

    // Wasteful on purpose, so that profiles have something to show.
    public static Product[] Search(string term) =>
        [.. Products.OrderByDescending(product => Score(product, term)).Take(5)];

    static int Score(Product product, string term) => product.Name.ToUpperInvariant().Intersect(term.ToUpperInvariant()).Count();
}
